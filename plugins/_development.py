"""All the data that our own entries were developed on: a cohort's listed sites, or all of it."""

DEVELOPMENT = {"demo": (), "abide": ("NYU", "PITT", "UCLA", "UM", "USM")}
