import numpy as np
import pytest


@pytest.fixture
def ratings_file(tmp_path, monkeypatch):
    """80 users in four groups, each of which likes its own 30 of 120 items."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    lines = ["user,item,title,rating,time"]
    for user in range(80):
        liked = user % 4 * 30 + rng.choice(30, 20, replace=False)
        disliked = (liked[0] + 30) % 120
        for item, stars in [*((item, 5) for item in liked), (disliked, 1)]:
            lines.append(f'00{user},i{item},"={item}, <b>é</b>",{stars},{len(lines) - 1}')
    path = tmp_path / "own.csv"
    path.write_text("\n".join(lines), encoding="utf-8")
    return path
