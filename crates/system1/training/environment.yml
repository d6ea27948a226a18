channels: [conda-forge]
dependencies:
  - python=3.11
  - pytorch-cpu=2.13.0
  - numpy=2.4.6
  - safetensors=0.8.0
  - tokenizers=0.23.1
  - matplotlib-base=3.11.2
