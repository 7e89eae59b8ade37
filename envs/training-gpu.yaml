# Training on an NVIDIA GPU. The node only needs its driver.
# The pins are those of pyproject.toml; training-gpu.post-deploy.sh adds weakjets itself.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - awkward==2.16.0
      - fastjet==3.5.2.0
      - keras==3.16.0
      - numba==0.68.1
      - numpy==2.4.6
      - particle==1.1.2
      - pydantic==2.14.4
      - pyyaml==6.0.5
      - rich==15.0.0
      - scipy==1.17.1
      - tensorflow[and-cuda]==2.22.1
      - typer==0.35.0
      - uproot==5.7.9
