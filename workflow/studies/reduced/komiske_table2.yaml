name: komiske_table2_reduced
samples:
  - {name: z_quark, process: z_quark, jets: {train: 65_000, validation: 10_000, test: 25_000}}
  - {name: z_gluon, process: z_gluon, jets: {train: 40_000, validation: 10_000, test: 25_000}}
  - {name: z_jet, process: z_jet, jets: {train: 50_000, validation: 5000}}
  - {name: dijet, process: dijet, jets: {train: 50_000, validation: 5000}}
override: {repeats: 3, n_train: 100_000}
