name: komiske_fig2_reduced
samples:
  - {name: z_quark, process: z_quark, jets: {train: 50_000, validation: 10_000, test: 25_000}}
  - {name: z_gluon, process: z_gluon, jets: {train: 50_000, validation: 10_000, test: 25_000}}
override: {repeats: 3, sweep: {n_train: [1e5], fractions: [[0, 1], [0.2, 0.8], [0.4, 0.6]]}}
figures:
  - x: f1
    group: [method, n_train]
    published: {file: workflow/studies/published/komiske_fig2.csv, credit: Komiske et al.}
