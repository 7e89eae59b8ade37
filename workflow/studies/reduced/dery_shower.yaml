name: dery_shower_reduced
samples:
  - &sample {name: z_quark, process: z_quark, jets: {train: 20_000, validation: 5000, test: 10_000}}
  - {<<: *sample, name: z_gluon, process: z_gluon}
  - &data {<<: *sample, name: data_quark, simulation: {pythia: ["TimeShower:alphaSvalue = 0.118"]}}
  - {<<: *data, name: data_gluon, process: z_gluon}
