# Komiske et al., Table II: Z+jet against dijets, beside artificial mixtures of the same fractions.
# The paper gives no size for it. Its AUCs are those of about 350,000 jets at f₁ = 0.2 in its Fig. 2.
name: komiske_table2
shard_size: 5000
samples:
  - {name: z_quark, process: z_quark, jets: {train: 220_000, validation: 25_000, test: 25_000}}
  - {name: z_gluon, process: z_gluon, jets: {train: 135_000, validation: 25_000, test: 25_000}}
  - {name: z_jet, process: z_jet, jets: {train: 175_000, validation: 25_000}}
  - {name: dijet, process: dijet, jets: {train: 175_000, validation: 25_000}}
mixtures:
  - {name: artificial, quark: z_quark, gluon: z_gluon, fractions: [0.88, 0.37]}
  - {name: natural, samples: [z_jet, dijet], fractions: truth}
test: [z_quark, z_gluon]
trainings:
  - name: table
    model: paper_cnn
    equalise_pt: false # as published, with no guards
    check_order: false
    check_closure: false
    n_train: 350_000
    validation: truth
    repeats: 10
    sweep: {method: [cwola, llp], mixtures: [artificial, natural]}
figures:
  - x: mixtures
    group: method
    published: {file: workflow/studies/published/komiske_table2.csv, credit: Komiske et al.}
