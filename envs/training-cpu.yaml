# Training and evaluation on the CPU.
# The pins are those of pyproject.toml; training-cpu.post-deploy.sh adds weakjets itself.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
      - awkward==2.16.0
      - correctionlib==2.9.0
      - fastjet==3.5.2.0
      - filelock==4.7.0
      - fsspec==2026.9.0
      - h5py==3.14.0
      - jinja2==3.1.6
      - keras==3.16.0
      - lazy-loader==0.6
      - matplotlib==3.11.2
      - mplhep==1.3.3
      - numba==0.68.1
      - numpy==2.4.6
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - pandas==3.1.2
      - particle==1.1.2
      - platformdirs==4.16.0
      - protobuf==7.37.1
      - pyarrow==27.0.0
      - pydantic==2.14.4
      - pyhepmc==2.16.1
      - pyyaml==6.0.5
      - rich==15.0.0
      - scipy==1.17.1
      - tensorflow==2.22.1
      - typer==0.35.0
      - uproot==5.7.9
      - xopen[zstd]==2.1.0
