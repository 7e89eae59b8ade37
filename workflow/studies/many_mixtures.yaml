# Do more than two mixtures help? Equal totals, with fractions spread evenly from 0.8 to 0.2.
name: many_mixtures
shard_size: 5000
samples:
  - {name: z_quark, process: z_quark, jets: {train: 25_000, validation: 5000, test: 10_000}}
  - {name: z_gluon, process: z_gluon, jets: {train: 25_000, validation: 5000, test: 10_000}}
mixtures:
  - {name: spread, quark: z_quark, gluon: z_gluon, fractions: [0.8, 0.2]}
test: [z_quark, z_gluon]
trainings:
  - name: scan
    mixtures: spread
    n_train: 45_000
    n_validation: 9000
    repeats: 3
    repeats_per_job: 3
    sweep:
      method: [likelihood, cwola, llp]
      fractions:
        - [0.8, 0.2]
        - [0.8, 0.5, 0.2]
        - [0.8, 0.65, 0.5, 0.35, 0.2]
        - [0.8, 0.725, 0.65, 0.575, 0.5, 0.425, 0.35, 0.275, 0.2]
figures:
  - {x: n_mixtures, y: auc, group: method}
