# The whole analysis on pseudo-data; docs/pseudo-data.md has the results. Needs Herwig and Delphes.
# The simulation is Pythia with Delphes. The data are Herwig with Delphes and pile-up.
name: pseudo_data
shard_size: 3000

simulation:
  pt_min: 200
  pt_max: 500
  rapidity_max: 2.1
  eta_max: 2.1 # so that the jets lie within the tracker
  pthat_min: 200 # part of the samples' definition; the automatic value costs far more
  veto: false # most events pass
  detector: cms
  generated_pt_min: 130 # of the particle-level jets that are sent to the detector
  generated_pt_max: 700

samples:
  - {name: simulation_z, process: z_jet, jets: &z {train: 6000, validation: 3000, test: 6000}}
  - name: simulation_dijet
    process: dijet
    jets: &dijet {train: 9000, validation: 3000, test: 18000}
    simulation: {leading: 2}
  - name: data_z
    process: z_jet
    generator: herwig
    jets: *z
    simulation: &pileup {pileup: 20, pileup_distribution: uniform}
  - name: data_dijet
    process: dijet
    generator: herwig
    jets: *dijet
    simulation: {<<: *pileup, leading: 2}
  # An alternative simulation for the scale factors' errors, which shares no event with the data.
  - {name: alternative_z, process: z_jet, generator: herwig, seed: 1, jets: {test: 3000}}
  - name: alternative_dijet
    process: dijet
    generator: herwig
    seed: 1
    jets: {test: 6000}
    simulation: {leading: 2}

mixtures:
  - {name: simulation, samples: [simulation_z, simulation_dijet], fractions: truth}
  - name: simulation_forward_central
    samples:
      - {sample: simulation_dijet, cut: &forward abs(eta) > abs(other_eta)}
      - {sample: simulation_dijet, cut: &central abs(eta) < abs(other_eta)}
  # The data's quark fractions are counted in the simulation, with an assumed error.
  - &z_and_dijet_mixtures
    name: z_and_dijet
    samples: [data_z, data_dijet]
    fractions: [0.88, 0.39]
    fraction_errors: [0.02]
  - name: forward_central
    samples: &forward_central
      - {sample: data_dijet, cut: *forward}
      - {sample: data_dijet, cut: *central}
    fractions: [0.46, 0.34]
    fraction_errors: [0.02]
    fraction_correlation: 0.9
  # Reweighting in η changes the fractions, so the training counts them in the simulation.
  - {name: forward_central_counted, samples: *forward_central}
  # A deliberate difference in pile-up. The azimuth serves as a random number, so that both
  # mixtures still cover all values of npv.
  - <<: *z_and_dijet_mixtures
    name: unequal_pileup
    samples:
      - {sample: data_z, cut: npv <= 12 + 10 * abs(phi)}
      - {sample: data_dijet, cut: npv >= 30 - 10 * abs(phi)}

test: [data_z, data_dijet] # the final comparison, with the data's labels

trainings:
  - {name: simulation, mixtures: simulation, method: supervised}
  - {name: data_labels, mixtures: z_and_dijet, method: supervised} # impossible on real data
  - {name: z_and_dijet, mixtures: z_and_dijet}
  - {name: z_and_dijet_from_simulation, mixtures: z_and_dijet, initial_tagger: simulation}
  - {name: forward_central, mixtures: forward_central}
  - {name: forward_central_from_simulation, mixtures: forward_central, initial_tagger: simulation}
  - name: forward_central_reweighted
    mixtures: forward_central_counted
    simulation: simulation_forward_central
    reweight_columns: [abs(eta)]
  - {name: unequal_pileup, mixtures: unequal_pileup}
  - {name: unequal_pileup_reweighted, mixtures: unequal_pileup, reweight_columns: [npv]}

scale_factors:
  - &z_and_dijet
    name: z_and_dijet
    training: simulation
    data: [data_z, data_dijet]
    simulation: [simulation_z, simulation_dijet]
    pt_bins: [200, 240, 300, 500]
    quark_efficiencies: [0.5, 0.7]
    gluon_efficiencies: [0.5]
    variations:
      herwig: [alternative_z, alternative_dijet]
      energy_scale: &energy_scale {energy_scale_error: 0.02}
      track_loss: &track_loss {track_loss: 0.01}
  - <<: *z_and_dijet
    name: forward_central
    data: [data_dijet]
    simulation: [simulation_dijet]
    region_cuts: ["abs(eta) > abs(other_eta)", "abs(eta) < abs(other_eta)"]
    pt_bins: [200, 500]
    variations: {herwig: [alternative_dijet], energy_scale: *energy_scale, track_loss: *track_loss}
