"""Stored predictions -> scores -> tables. Nothing here fits anything."""
