name: many_mixtures_reduced
override: {repeats: 1}
