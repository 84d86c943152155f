from boldbench.benchmark.training.allocator import allow_tuning

allow_tuning()  # as the `bench` command does. Peers in this process get the same allocator.
