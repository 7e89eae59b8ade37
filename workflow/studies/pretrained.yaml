# Makes the tagger behind `initial_tagger: pretrained`; docs/taggers.md has its range and results.
# Afterwards, `python -m benchmarks.pretrained` copies it into the package.
# Needs Herwig and Delphes. Its labelled dijets cover both generators, with and without a detector.
name: pretrained
shard_size: 2000
simulation: {leading: 2, rapidity_max: 2.1, veto: false}

samples:
  - &pythia
    name: pythia_50
    process: dijet
    jets: {train: 12000, validation: 2000}
    simulation: &pt50 {pthat_min: 50, pt_min: 40, pt_max: 300}
  - {<<: *pythia, name: pythia_200, simulation: &pt200 {pthat_min: 200, pt_min: 160, pt_max: 700}}
  - {<<: *pythia, name: pythia_500, simulation: &pt500 {pthat_min: 500, pt_min: 400, pt_max: 1500}}
  - {<<: *pythia, name: pythia_1200, simulation: &pt1200 {pthat_min: 1200, pt_min: 1000, pt_max: 2500}}

  - &herwig
    name: herwig_50
    process: dijet
    generator: herwig
    jets: {train: 8000}
    simulation: *pt50
  - {<<: *herwig, name: herwig_200, simulation: *pt200}
  - {<<: *herwig, name: herwig_500, simulation: *pt500}
  - {<<: *herwig, name: herwig_1200, simulation: *pt1200}

  - &pythia_detector
    name: pythia_detector_50
    process: dijet
    jets: {train: 4000}
    simulation: {<<: [*pt50, &pileup {detector: cms, pileup: 20, pileup_distribution: uniform}]}
  - {<<: *pythia_detector, name: pythia_detector_200, simulation: {<<: [*pt200, *pileup]}}
  - {<<: *pythia_detector, name: pythia_detector_500, simulation: {<<: [*pt500, *pileup]}}
  - {<<: *pythia_detector, name: pythia_detector_1200, simulation: {<<: [*pt1200, *pileup]}}

  - &herwig_detector
    <<: *herwig
    name: herwig_detector_50
    jets: {train: 4000}
    simulation: {<<: *pt50, detector: cms}
  - {<<: *herwig_detector, name: herwig_detector_200, simulation: {<<: *pt200, detector: cms}}
  - {<<: *herwig_detector, name: herwig_detector_500, simulation: {<<: *pt500, detector: cms}}
  - {<<: *herwig_detector, name: herwig_detector_1200, simulation: {<<: *pt1200, detector: cms}}

  - {name: test, process: dijet, jets: {test: 2000}, simulation: *pt200}

mixtures:
  - name: all
    fractions: truth
    samples:
      [pythia_50, pythia_200, pythia_500, pythia_1200,
       herwig_50, herwig_200, herwig_500, herwig_1200,
       pythia_detector_50, pythia_detector_200, pythia_detector_500, pythia_detector_1200,
       herwig_detector_50, herwig_detector_200, herwig_detector_500, herwig_detector_1200]
test: [test]
trainings: [{name: pretrained, mixtures: all, method: supervised}]
figures: []
