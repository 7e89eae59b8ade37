# Forward and central jets of dijet events in CMS NanoAOD. The forward ones are more often quarks.
#   snakemake --cores 2 --configfile examples/dijet_nanoaod.yaml
name: dijet_nanoaod
samples:
  - name: data
    files: data/  # or a pattern, a URL, or a text file that lists files
    selection: &dijets
      lumi_mask: golden.json
      # NanoAOD v15 has no Jet_jetId; cut on its energy fractions and multiplicities instead.
      cut: >-
        HLT_PFJet200 and Jet_jetId & 4 and other_Jet_jetId & 4
        and dijet_dphi > 2.7 and dijet_balance < 0.2 and third_jet_fraction < 0.3
      leading: 2
      pt_min: 250
      eta_max: 2.4
      other_eta_max: 2.4
  - name: qcd
    files: qcd/
    selection: *dijets
    source:
      # In pb; replace the values by those of your samples.
      cross_sections: {"QCD_Pt_170to300*": 103_500, "QCD_Pt_300to470*": 6830}
mixtures:
  - name: regions
    samples:
      - {sample: data, cut: abs(eta) > abs(other_eta)}
      - {sample: data, cut: abs(eta) < abs(other_eta)}
  - name: simulated_regions
    samples:
      - {sample: qcd, cut: abs(eta) > abs(other_eta)}
      - {sample: qcd, cut: abs(eta) < abs(other_eta)}
test: [qcd]
trainings:
  - name: columns
    mixtures: regions
    simulation: simulated_regions  # supplies the quark fractions and the starting point
    features: [Jet_nConstituents, Jet_chHEF]  # on PFNano, leave this out to use the constituents
