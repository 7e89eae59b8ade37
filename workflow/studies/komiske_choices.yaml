# Komiske et al., in their text: ELU against ReLU, WCE against WMSE, LLP with more mixtures, and
# LLP's nearly binary outputs.
name: komiske_choices
shard_size: 5000
samples:
  - {name: z_quark, process: z_quark, jets: {train: 175_000, validation: 25_000, test: 25_000}}
  - {name: z_gluon, process: z_gluon, jets: {train: 175_000, validation: 25_000, test: 25_000}}
mixtures:
  - {name: artificial, quark: z_quark, gluon: z_gluon, fractions: [0.2, 0.8]}
test: [z_quark, z_gluon]
trainings:
  - &recipe
    name: cwola
    model: paper_cnn
    equalise_pt: false # as published, with no guards
    check_order: false
    check_closure: false
    method: cwola
    mixtures: artificial
    validation: truth
    repeats: 10
    sweep: {activation: [elu, relu]}
  - {<<: *recipe, name: llp, method: llp, sweep: {activation: [elu, relu], loss: [wce, wmse]}}
  - <<: *recipe
    name: llp_mixtures
    method: llp
    sweep: {fractions: [[0.2, 0.35, 0.5, 0.65, 0.8], [0.2, 0.5, 0.8]]}
figures:
  - {x: activation, group: [method, loss], trainings: [cwola, llp]}
  - {kind: outputs, trainings: [cwola, llp]}
