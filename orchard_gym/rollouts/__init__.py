"""Running many episodes: vector and async envs, the collector, evaluation, audit and replay."""
