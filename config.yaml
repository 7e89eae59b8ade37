# The default study: under ten minutes on two cores. docs/config.md describes every key.
# A file given to --configfile is merged over this one: mappings key by key, and lists whole.
name: default # results go to results/<name>/
seed: 0
device: auto # auto, gpu or cpu
shard_size: 1000 # jets per job; the samples' sizes are rounded up to it

simulation: # the settings of Komiske et al.; energies in GeV
  energy: 13000
  radius: 0.4
  pt_min: 250 # the window for each event's hardest jet
  pt_max: 275
  rapidity_max: 2
  flavours: udscb # the quarks that the hard process may emit
  pythia: [] # further settings, such as "PartonLevel:MPI = off"
  veto: true # drop hopeless events early

samples: # a Pythia process, or your own `files`
  - {name: z_quark, process: z_quark, jets: {train: 3000, validation: 1000, test: 2000}}
  - {name: z_gluon, process: z_gluon, jets: {train: 3000, validation: 1000, test: 2000}}
  - {name: z_jet, process: z_jet, jets: {train: 1000, validation: 1000, test: 1000}}
  - {name: dijet, process: dijet, jets: {train: 1000, validation: 1000, test: 1000}}

mixtures: # with each one's quark fraction
  - {name: artificial, quark: z_quark, gluon: z_gluon, fractions: [0.8, 0.2]}
  - {name: natural, samples: [z_jet, dijet], fractions: [0.88, 0.37]}

test: [z_quark, z_gluon] # the labelled jets that every tagger is compared on

trainings: # each may also have `repeats`, `n_train` and a `sweep` of any setting
  - {name: cnn_supervised, model: paper_cnn, method: supervised, mixtures: artificial, patience: 5}
  - {name: cnn_cwola, model: paper_cnn, method: cwola, mixtures: artificial, patience: 5}
  - {name: cnn_llp, model: paper_cnn, method: llp, mixtures: artificial, batch_size: 300, epochs: 20}
  - &observables
    name: observables_supervised
    model: dery
    method: supervised
    mixtures: artificial
    features: [n, width, f0, mass, ptd, lha, thrust]
    epochs: 100
  - {<<: *observables, name: observables_cwola, method: cwola}
  - {<<: *observables, name: observables_llp, method: llp, epochs: 1000} # two updates an epoch
  # The recommended tagger: model `particles` with method `likelihood`.
  - {name: recommended, mixtures: artificial}
  - {name: recommended_natural, mixtures: natural}

figures: [] # such as {x: n_train, y: auc, group: [method]}, from columns of summary.csv
