# Fisher's irises with the recipe of the Waffles toolkit's example.
data:
  train: ../datasets/iris.arff
  test: 0.5
  validation: 0.35
  splitting: basic  # the cuts on which the manual's result was measured

layers:
  - {neurons: 3, transfer: sigmoid}

training:
  optimizer: sgd
  loss: squared
  learning_rate: 0.05
  batch: 1
  epochs: 100000
  stop: {patience: 100, improvement: 0.002}
