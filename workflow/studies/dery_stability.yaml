# Dery et al., Fig. 2: the AUC's median and spread as one bag's fraction moves away from the other's
# 0.4. Their footnote 2: many bags that are only a few percent apart.
name: dery_stability
shard_size: 130_000
samples:
  - name: toy
    jets: {train: 520_000, validation: 130_000, test: 130_000}
    toy:
      x1: {quark: [18, 7], gluon: [26, 8]} # [mean, width]
      x2: {quark: [0.06, 0.04], gluon: [0.09, 0.04]}
      x3: {quark: [0.23, 0.05], gluon: [0.28, 0.04]}
mixtures:
  - {name: bags, quark: toy, gluon: toy, fractions: [0.2, 0.4]}
test: toy
trainings:
  - &toy
    name: two_bags
    model: dery
    equalise_pt: false # as published, with no guards
    check_order: false
    check_closure: false
    features: [x1, x2, x3]
    mixtures: bags
    n_train: 40_000
    n_validation: 20_000
    repeats: 5
    repeats_per_job: 5
    sweep:
      fractions: [[0.2, 0.4], [0.3, 0.4], [0.36, 0.4], [0.5, 0.4], [0.6, 0.4], [0.7, 0.4]]
  - <<: *toy
    name: close_bags
    n_train: 400_000
    fractions:
      [0.36, 0.362, 0.364, 0.366, 0.368, 0.37, 0.372, 0.374, 0.376, 0.378,
       0.382, 0.384, 0.386, 0.388, 0.39, 0.392, 0.394, 0.396, 0.398, 0.4]
    sweep: {}
figures:
  - {x: f1}
  - {x: f1, statistic: iqr}
