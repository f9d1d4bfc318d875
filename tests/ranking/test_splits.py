import numpy as np
import pytest

from recsim_resr.data.ncf_files import read_ncf_split
from recsim_resr.data.ratings import read_ratings
from recsim_resr.data.splits import leave_one_out_split, random_split
from recsim_resr.errors import UserError

CLEAN = "(1,3)\t0\t4\n(0,1)\t3\t4\n"


@pytest.fixture
def small(tmp_path):
    (tmp_path / "r.csv").write_text(
        "user,item,rating\nb,v,5\nb,w,1\nb,x,2\na,y,4\na,w,3\nc,z,5\nc,v,5\n"
    )
    return read_ratings(tmp_path / "r.csv")


@pytest.fixture
def read(tmp_path, small):
    def read(text):
        (tmp_path / "r.test.negative").write_bytes(text.encode())
        return read_ncf_split(tmp_path, small)

    return read


def test_a_random_split_divides_exactly_the_liked_pairs_and_keeps_their_times(ratings_file):
    ratings = read_ratings(ratings_file)
    split, again, other = (random_split(ratings, seed) for seed in (0, 0, 1))
    parts = split.training.positives, split.validation, split.test
    liked, times = np.zeros((2, *split.shape))
    liked[ratings.users, ratings.items] = ratings.values > 3
    times[ratings.users, ratings.items] = ratings.times
    assert [part.nnz for part in parts] == [1216, 64, 320]
    assert np.array_equal(sum(parts).toarray(), liked)
    assert np.array_equal(split.training.times.data, times[parts[0].nonzero()])
    assert split.training.times.data[0] == 0  # a time of 0 keeps its place
    assert (split.test != again.test).nnz == 0 < (split.test != other.test).nnz


def test_too_few_positives_are_refused(small):
    with pytest.raises(UserError, match="4 positive"):
        random_split(small, 0)


def test_leave_one_out_tests_the_files_pairs_and_never_takes_a_last_training_rating(read, small):
    split = leave_one_out_split(small, read(CLEAN), 0)
    assert np.transpose(split.test.nonzero()).tolist() == [[0, 1], [1, 3]]
    assert split.test_negatives.tolist() == [[3, 4], [0, 4]]
    assert split.validation.sum(axis=1).tolist() == [1, 0, 1]
    assert split.training.positives.sum(axis=1).tolist() == [1, 1, 1]
    assert (split.training.positives + split.validation + split.test).nnz == 7


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\t\r\n") + "\r\n",
        '"(1,3)",0,4\n,,\n"(0,1)",3,4',
        "(1, 3); 0.0; 4E+00\n(0, 1); 3; 4",
        '"(1,3)"\t"0"\t"4"\n"(0,1)"\t"3"\t"4"',
    ],
)
def test_the_split_reads_the_same_however_it_is_saved(read, text):
    clean, saved = read(CLEAN), read(text)
    assert saved.rows.tolist() == clean.rows.tolist() == [1, 3]
    assert saved.negatives.tolist() == clean.negatives.tolist()


def test_negatives_that_repeat_or_were_rated_are_left_out(read):
    assert read("(0,1)\t3\t3\t1\t2\t4").negatives.tolist() == [[-1, -1, 3, -1, 4]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "no rows"),
        ("0\t1\t5\t978824351", r"line 1: expected \(user,item\)"),
        ("(0,1)\t3\t-4", "line 1: '-4' is not a whole number"),
        (CLEAN + "(2,4)\t1", "line 3 has 1 negatives, and line 1 has 2"),
        ("(3,1)\t3", "no user 3 among the ratings' 3"),
        ("(0,1)\t" + "9" * 30, "no item 1e.30"),
        (CLEAN + "\n(2,1)\t2\t3", "line 4: user 2 has not rated item 1"),
        (CLEAN + "(0,2)\t3\t4", "line 3: user 0 has a held-out item already"),
    ],
)
def test_a_split_that_does_not_fit_names_its_line(read, text, message):
    with pytest.raises(UserError, match=message):
        read(text)
