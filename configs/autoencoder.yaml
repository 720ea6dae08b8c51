# An autoencoder: the targets are the inputs, and all must pass through the two neurons of `code`.
# `nnrun predict RUN datasets/iris.arff --neurons code` gives each row's code.
data:
  train: ../datasets/iris.arff
  inputs: [1-4]
  targets: [1-4]
  test: 0.2

layers:
  - {neurons: 8, transfer: tanh}
  - {neurons: 2, transfer: linear, name: code}
  - {neurons: 8, transfer: tanh}
  - {neurons: 4}

training:
  optimizer: lbfgs   # one network, so that there is one code
  epochs: 200
