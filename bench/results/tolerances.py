"""How much worse a figure may get, as a share of the old one, before it is a regression."""

TIME = 0.2
RMSE = 0.0025
# Of a random algorithm that was fitted with one seed on either side: a smaller change is put down to that seed.
ONE_SEED = 0.02
