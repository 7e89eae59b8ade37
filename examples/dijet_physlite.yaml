# Forward and central jets of dijet events in ATLAS PHYSLITE. The forward ones are more often quarks.
#   snakemake --cores 2 --configfile examples/dijet_physlite.yaml
name: dijet_physlite
samples:
  - name: data
    files: data/  # or a pattern, a URL, or a text file that lists files
    selection: &dijets
      lumi_mask: good_runs.xml
      # PHYSLITE has no branch per jet trigger, so pt_min must lie on the plateau of yours.
      cut: >-
        DFCommonJets_eventClean_LooseBad and NNJvtPass and other_NNJvtPass
        and dijet_dphi > 2.5 and dijet_balance < 0.2
      leading: 2
      pt_min: 250  # GeV, as are `pt` and `mass`; other branches stay in MeV
      eta_max: 2.1
      other_eta_max: 2.1
  - name: qcd
    files: qcd/
    selection: *dijets
    source:
      # Cross section × filter efficiency, in pb; replace the values by those of your samples.
      cross_sections: {"*JZ3WithSW*": 308_000, "*JZ4WithSW*": 3400}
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
  - name: tracks
    mixtures: regions
    simulation: simulated_regions  # supplies the quark fractions and the starting point
    features: ["NumTrkPt500[0]", "TrackWidthPt1000[0]"]  # element 0 is the primary vertex
