name: wrong_fractions_reduced
override: {repeats: 1}
