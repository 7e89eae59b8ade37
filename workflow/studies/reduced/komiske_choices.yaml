name: komiske_choices_reduced
samples:
  - {name: z_quark, process: z_quark, jets: {train: 50_000, validation: 10_000, test: 25_000}}
  - {name: z_gluon, process: z_gluon, jets: {train: 50_000, validation: 10_000, test: 25_000}}
override: {repeats: 1, sweep: {fractions: [[0.2, 0.35, 0.5, 0.65, 0.8]]}}
