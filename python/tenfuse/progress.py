from tqdm import tqdm

PATIENCE = 0.3  # Seconds before a bar shows.


class ProgressBar:
    """Takes the share of some work that is done. It shows only on a terminal."""

    def __init__(self, doing: str) -> None:
        layout = doing + " {percentage:3.0f}%|{bar}| {elapsed}"
        self._bar = tqdm(total=1, delay=PATIENCE, disable=None, leave=False, bar_format=layout)

    def __call__(self, share: float) -> None:
        self._bar.update(share - self._bar.n)
        if share == 1:
            self._bar.close()
