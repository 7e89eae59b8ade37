# Komiske et al., Fig. 1: AUC and training time against the batch size.
# The paper gives no size for it. Its AUCs are those of about 350,000 jets in its Fig. 2.
name: komiske_fig1
shard_size: 5000
samples:
  - {name: z_quark, process: z_quark, jets: {train: 175_000, validation: 25_000, test: 25_000}}
  - {name: z_gluon, process: z_gluon, jets: {train: 175_000, validation: 25_000, test: 25_000}}
mixtures:
  - {name: artificial, quark: z_quark, gluon: z_gluon, fractions: [0.2, 0.8]}
test: [z_quark, z_gluon]
trainings:
  - name: batches
    model: paper_cnn
    equalise_pt: false # as published, with no guards
    check_order: false
    check_closure: false
    mixtures: artificial
    validation: truth
    repeats: 10
    sweep:
      method: [cwola, llp]
      batch_size: [64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384]
figures:
  - x: batch_size
    group: method
    log_x: true
    published: {file: workflow/studies/published/komiske_fig1.csv, credit: Komiske et al.}
  - x: batch_size
    y: train_seconds
    group: method
    log_x: true
    published: {file: workflow/studies/published/komiske_fig1.csv, credit: Komiske et al. on a K80}
