"""Rating errors."""

import numpy as np


def settle(predictions: np.ndarray, train_mean: float, scale: tuple[float, float]) -> np.ndarray:
    """Predictions as they are scored: the training mean where there is none, and clipped to the scale."""
    return np.clip(np.where(np.isnan(predictions), train_mean, predictions), *scale)


def errors(predictions: np.ndarray, truth: np.ndarray) -> dict[str, float]:
    misses = predictions - truth
    mse = float(np.mean(misses**2))
    return {"rmse": mse**0.5, "mse": mse, "mae": float(np.mean(np.abs(misses)))}
