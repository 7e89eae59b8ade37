# Generation with Herwig: simulation.yaml and that program.
# The pins are those of pyproject.toml; herwig.post-deploy.sh adds weakjets itself.
channels: [conda-forge]
dependencies:
  - python=3.12 # Herwig's LHAPDF has no build for 3.11
  - herwig=7.3.0
  - pip
  - pip:
      - awkward==2.16.0
      - fastjet==3.5.2.0
      - filelock==4.7.0
      - fsspec==2026.9.0
      - lazy-loader==0.6
      - numpy==2.4.6
      - particle==1.1.2
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pythia8mc==8.317.2
      - pyyaml==6.0.5
      - rich==15.0.0
      - typer==0.35.0
      - uproot==5.7.9
