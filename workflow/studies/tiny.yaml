# Every stage on a few hundred jets: a check of an installation or a cluster profile.
name: tiny
shard_size: 100
samples:
  - {name: z_quark, process: z_quark, jets: {train: 200, validation: 100, test: 100}}
  - {name: z_gluon, process: z_gluon, jets: {train: 200, validation: 100, test: 100}}
mixtures:
  - {name: artificial, quark: z_quark, gluon: z_gluon, fractions: [0.9, 0.1]}
test: [z_quark, z_gluon]
trainings:
  - {name: observables, model: dense, mixtures: artificial, n_train: 400}
figures: []
