"""Using saved models: `bench explain` and `bench predict`."""
