"""How much worse a figure may get, as a share of the old one, before it is a regression."""

TIME = 0.2
RMSE = 0.0025
