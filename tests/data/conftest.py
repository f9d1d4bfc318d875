import socket

import numpy as np
import pytest


@pytest.fixture(autouse=True)
def own_cache_and_no_network(tmp_path, monkeypatch):
    monkeypatch.setenv("RECSIM_RESR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setenv("RECSIM_RESR_MOVIELENS_URL", url)
        yield


@pytest.fixture
def release(tmp_path):
    """Made-up data in the files of MovieLens 100K. Users like the films of their own parity."""
    folder = tmp_path / "release"
    folder.mkdir()
    pairs = np.random.default_rng(0).permutation(40 * 30)[:900]
    rows = [f"{p // 30}\t{p % 30}\t{5 - 3 * ((p // 30 + p) % 2)}\t{10**9 + p}" for p in pairs]
    (folder / "u.data").write_text("\n".join(rows))
    people = [f"{user}|{20 + user}|{'MF'[user % 2]}|cook|0{user % 3}" for user in range(40)]
    (folder / "u.user").write_text("\n".join(people))
    films = [
        f"{film}|Café {film} (Bar) (1995) (V)|{'01-Feb-1996' if film else ''}||url|0|"
        + f"{film % 2}|{1 - film % 2}{'|0' * 16}"
        for film in range(30)
    ]
    (folder / "u.item").write_text("\n".join(films), encoding="latin-1")
    return folder
