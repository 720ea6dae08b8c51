"""Questions about a trained model or a config: inspect, evaluate, explain and compare."""
