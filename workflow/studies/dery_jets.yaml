# Dery et al., Fig. 3: soft dijets in twelve bags of |η₁| − |η₂|. In the pseudo-data, n and width of
# gluon jets lie about half way to those of quark jets.
name: dery_jets
shard_size: 5000
simulation: {pt_min: 45, pt_max: 55, rapidity_max: 2.1, eta_max: 2.1, other_eta_max: 2.1}
samples:
  - &dijets
    name: simulation
    process: dijet
    label: cone
    jets: {train: 400_000, validation: 20_000, test: 100_000}
  - {<<: *dijets, name: pseudo_data, distort: {n: 0.85, width: 0.85}}
mixtures:
  - name: simulation
    fractions: truth
    samples:
      - {sample: simulation, cut: "-2.1 <= abs(eta) - abs(other_eta) <= -1.75"}
      - {sample: simulation, cut: "-1.75 < abs(eta) - abs(other_eta) <= -1.4"}
      - {sample: simulation, cut: "-1.4 < abs(eta) - abs(other_eta) <= -1.05"}
      - {sample: simulation, cut: "-1.05 < abs(eta) - abs(other_eta) <= -0.7"}
      - {sample: simulation, cut: "-0.7 < abs(eta) - abs(other_eta) <= -0.35"}
      - {sample: simulation, cut: "-0.35 < abs(eta) - abs(other_eta) <= 0"}
      - {sample: simulation, cut: "0 < abs(eta) - abs(other_eta) <= 0.35"}
      - {sample: simulation, cut: "0.35 < abs(eta) - abs(other_eta) <= 0.7"}
      - {sample: simulation, cut: "0.7 < abs(eta) - abs(other_eta) <= 1.05"}
      - {sample: simulation, cut: "1.05 < abs(eta) - abs(other_eta) <= 1.4"}
      - {sample: simulation, cut: "1.4 < abs(eta) - abs(other_eta) <= 1.75"}
      - {sample: simulation, cut: "1.75 < abs(eta) - abs(other_eta) <= 2.1"}
  - name: pseudo_data
    fractions: truth
    samples:
      - {sample: pseudo_data, cut: "-2.1 <= abs(eta) - abs(other_eta) <= -1.75"}
      - {sample: pseudo_data, cut: "-1.75 < abs(eta) - abs(other_eta) <= -1.4"}
      - {sample: pseudo_data, cut: "-1.4 < abs(eta) - abs(other_eta) <= -1.05"}
      - {sample: pseudo_data, cut: "-1.05 < abs(eta) - abs(other_eta) <= -0.7"}
      - {sample: pseudo_data, cut: "-0.7 < abs(eta) - abs(other_eta) <= -0.35"}
      - {sample: pseudo_data, cut: "-0.35 < abs(eta) - abs(other_eta) <= 0"}
      - {sample: pseudo_data, cut: "0 < abs(eta) - abs(other_eta) <= 0.35"}
      - {sample: pseudo_data, cut: "0.35 < abs(eta) - abs(other_eta) <= 0.7"}
      - {sample: pseudo_data, cut: "0.7 < abs(eta) - abs(other_eta) <= 1.05"}
      - {sample: pseudo_data, cut: "1.05 < abs(eta) - abs(other_eta) <= 1.4"}
      - {sample: pseudo_data, cut: "1.4 < abs(eta) - abs(other_eta) <= 1.75"}
      - {sample: pseudo_data, cut: "1.75 < abs(eta) - abs(other_eta) <= 2.1"}
test: simulation
trainings:
  - &full
    name: full
    model: dery
    equalise_pt: false # as published, with no guards
    check_order: false
    check_closure: false
    method: supervised
    mixtures: simulation
    repeats_per_job: 5
    observables: {min_pt: 0.5, hadrons_only: true}
  - {<<: *full, name: weak, method: llp, repeats: 5}
  - {<<: *full, name: histogram, model: histogram, method: unmixing}
  - {<<: *full, name: alone, sweep: {features: [n, width, f0]}}
  - {<<: *full, name: full_on_data, mixtures: pseudo_data, test: pseudo_data}
  - {<<: *full, name: full_on_simulation, test: pseudo_data}
  - &weak {<<: *full, name: weak_on_data, method: llp, repeats: 5, mixtures: pseudo_data, test: pseudo_data}
  # Not in the paper: its network for longer, and the recommended one on the same observables.
  - {<<: *weak, name: weak_for_longer, epochs: 400, repeats: 3}
  - {<<: *weak, name: recommended, model: dense, method: likelihood, features: [n, width, f0], repeats: 3,
     equalise_pt: true, check_order: true, check_closure: true}
figures:
  - {kind: roc, trainings: [full, weak, histogram, alone], title: Tested on simulation}
  - kind: rejection
    trainings: [full_on_data, full_on_simulation, weak_on_data, weak_for_longer, recommended]
    title: Tested on pseudo-data
