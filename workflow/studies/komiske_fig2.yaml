# Komiske et al., Fig. 2: AUC against the number of training jets, for mixtures (f₁, 1 − f₁).
name: komiske_fig2
shard_size: 5000
samples:
  - {name: z_quark, process: z_quark, jets: {train: 500_000, validation: 25_000, test: 25_000}}
  - {name: z_gluon, process: z_gluon, jets: {train: 500_000, validation: 25_000, test: 25_000}}
mixtures:
  - {name: artificial, quark: z_quark, gluon: z_gluon, fractions: [0.2, 0.8]}
test: [z_quark, z_gluon]
trainings:
  - &scan
    name: cwola
    model: paper_cnn
    equalise_pt: false # as published, with no guards
    check_order: false
    check_closure: false
    method: cwola
    mixtures: artificial
    validation: truth
    repeats: 10
    sweep:
      fractions: [[0, 1], [0.1, 0.9], [0.2, 0.8], [0.3, 0.7], [0.4, 0.6]]
      n_train: [1e5, 2e5, 3e5, 4e5, 5e5, 6e5, 7e5, 8e5, 9e5, 1e6]
  - {<<: *scan, name: llp, method: llp}
figures:
  - &figure
    x: n_train
    group: [method, f1]
    trainings: cwola
    published: {file: workflow/studies/published/komiske_fig2.csv, credit: Komiske et al.}
  - {<<: *figure, trainings: llp}
