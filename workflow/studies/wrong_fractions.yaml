# What do wrongly stated fractions cost? The true ones are 0.8 and 0.2.
name: wrong_fractions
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
      method: [likelihood, llp]
      stated_fractions: [[0.6, 0.2], [0.7, 0.2], [0.8, 0.2], [0.95, 0.2]]
figures:
  - {x: stated_f1, y: auc, group: method, title: True AUC}
  - {x: stated_f1, y: auc_label_free, group: method, title: AUC as measured with the wrong fractions}
