name: komiske_fig1_reduced
samples:
  - {name: z_quark, process: z_quark, jets: {train: 50_000, validation: 10_000, test: 25_000}}
  - {name: z_gluon, process: z_gluon, jets: {train: 50_000, validation: 10_000, test: 25_000}}
override: {repeats: 1, sweep: {batch_size: [64, 512, 4096]}}
