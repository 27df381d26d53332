# postBuild installs Terrazzo, and with it JupyterLab and the proxy.
name: terrazzo
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
