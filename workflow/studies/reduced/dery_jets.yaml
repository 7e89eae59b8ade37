name: dery_jets_reduced
simulation: {pthat_min: 35, pthat_max: 84.9} # much faster than the automatic range, for fewer jets that gained pT
samples:
  - &dijets
    name: simulation
    process: dijet
    label: cone
    jets: {train: 80_000, validation: 5000, test: 15_000}
  - {<<: *dijets, name: pseudo_data, distort: {n: 0.85, width: 0.85}}
