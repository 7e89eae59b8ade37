# Dery et al.'s pseudo-data test with a real change of physics, for the recommended tagger:
# the final-state shower's αs is 0.118 in the "data", and Pythia's 0.1365 in the simulation.
name: dery_shower
shard_size: 5000
samples:
  - &sample {name: z_quark, process: z_quark, jets: {train: 100_000, validation: 10_000, test: 50_000}}
  - {<<: *sample, name: z_gluon, process: z_gluon}
  - &data {<<: *sample, name: data_quark, simulation: {pythia: ["TimeShower:alphaSvalue = 0.118"]}}
  - {<<: *data, name: data_gluon, process: z_gluon}
mixtures:
  - {name: simulation, quark: z_quark, gluon: z_gluon, fractions: [0.8, 0.2]}
  - {name: data, quark: data_quark, gluon: data_gluon, fractions: [0.8, 0.2]}
test: [data_quark, data_gluon]
trainings:
  - {name: full_on_data, method: supervised, mixtures: data, repeats: 3}
  - {name: full_on_simulation, method: supervised, mixtures: simulation, repeats: 3}
  - {name: weak_on_data, mixtures: data, repeats: 3}
figures: [] # the first figures of the report are the comparison
