# Dery et al., Figs. 1 and 4: Gaussian features in nine bags of 20,000, and Eqs. 3–4 as a baseline.
name: dery_toys
shard_size: 130_000
samples:
  - name: toy
    jets: {train: 260_000, validation: 130_000, test: 130_000}
    toy:
      x1: {quark: [18, 7], gluon: [26, 8]} # [mean, width]
      x2: {quark: [0.06, 0.04], gluon: [0.09, 0.04]}
      x3: {quark: [0.23, 0.05], gluon: [0.28, 0.04]}
      x4: {quark: [1.0, 0.6], gluon: [1.3, 0.5]} # the last two are our choice
      x5: {quark: [4, 2], gluon: [5, 2.5]}
mixtures:
  - name: bags
    quark: toy
    gluon: toy
    fractions: [0.2, 0.225, 0.25, 0.275, 0.3, 0.325, 0.35, 0.375, 0.4]
test: toy
trainings:
  - &toy
    name: three
    model: dery
    equalise_pt: false # as published, with no guards
    check_order: false
    check_closure: false
    features: [x1, x2, x3]
    mixtures: bags
    n_train: 180_000
    repeats: 3
    repeats_per_job: 3
    sweep: {method: [supervised, llp]}
  - {<<: *toy, name: five, features: [x1, x2, x3, x4, x5]}
  - {<<: *toy, name: histogram, model: histogram, repeats: 1, sweep: {}}
figures:
  - {kind: roc, trainings: [three, histogram], title: Three features}
  - {kind: roc, trainings: five, title: Five features}
