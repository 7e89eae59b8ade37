name: energyflow_reduced
samples:
  - {name: z_quark, process: z_quark, jets: {train: 500_000, validation: 10_000, test: 30_000}}
  - {name: z_gluon, process: z_gluon, jets: {train: 500_000, validation: 10_000, test: 30_000}}
trainings:
  - name: size
    mixtures: artificial
    sweep:
      model: [particles, particles_large]
      method: [supervised, likelihood]
      n_train: [1e4, 3e4, 1e5, 3e5, 1e6]
  - {name: others, mixtures: artificial, sweep: {model: [image_net, dense]}}
  - {name: count, model: dense, features: [n], method: supervised, mixtures: artificial}
