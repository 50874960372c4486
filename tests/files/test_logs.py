import pytest

from bayesbandit import InputError
from bayesbandit.files.logs import read_log


def outcomes(path, **columns):
    log = read_log(path)
    names = log.arms().names
    return names, *(None if x is None else x.tolist() for x in log.outcomes(**columns))


@pytest.mark.parametrize(
    ("text", "columns", "rewards", "trials"),
    [
        ("user,Variant,Converted\n1,A,TRUE\n2,B,FALSE\n", {}, [1, 0], None),
        ("earned,page\n1.5,A\n2,B\n", {}, [1.5, 2], None),
        ("arm,reward,clicks\nA,1,5\nB,0,6\n", {}, [1, 0], None),
        ('group,visitors,conversions\nA,"10,000",5\nB,9,6\n', {}, [5, 6], [10000, 9]),
        ("arm,n,reward\nA,9,5\nB,9,6\n", {}, [5, 6], [9, 9]),
        ("arm,n,reward\nA,1,1\nB,2,0\nA,3,1\n", {"reward": "reward"}, [1, 0, 1], None),
        ("arm,k,m\nA,1,2\nB,2,3\n", {"successes": "k", "trials": "m"}, [1, 2], [2, 3]),
    ],
)
def test_columns_are_found_by_their_usual_names(save, text, columns, rewards, trials):
    assert outcomes(save(text), **columns) == (["A", "B"], rewards, trials)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("arm,click,revenue\nA,1,5\n", "say with --reward which column it is, of 'click', 'rev"),
        ("a,b,reward\nA,B,1\n", "say with --arm"),
        ("arm,n,reward\nA,1,1\nB,2,0\nA,3,1\n", "if each row is one decision"),
        ("arm,successes,trials\nA,1,2\nB,5,4\n", "row 3, column 'successes': '5' is more than"),
        ("arm,successes,trials\nA,0.5,2\n", "'0.5' is not a count"),
        ("arm,reward\nblue,1\nBlue,0\n", "row 3, column 'arm': 'Blue' may be a slip for 'blue'"),
        ("arm,reward\nA,1\n,0\n", "row 3, column 'arm': the cell is empty"),
    ],
)
def test_a_doubtful_log_is_refused(save, text, message):
    with pytest.raises(InputError, match=message):
        outcomes(save(text))


def test_names_stay_as_typed(save):
    log = read_log(save("arm,reward\nNA,1\n007,1\n7,0\n1.0,1\n1,0\na,1\nA,0\n a ,1\n"))
    codes, names = log.arms(exact_names=True)
    assert names == ["NA", "007", "7", "1.0", "1", "a", "A"]
    assert codes[-1] == 5


def test_counts_are_never_taken_for_single_rewards(save):
    wins, trials = read_log(save("arm,successes,failures\nA,5,95\nA,7,3\n")).outcomes()
    assert (wins.tolist(), trials.tolist()) == ([5, 7], [100, 10])
    unknown = save("arm,clicks,sent\nA,1,95\nA,7,30\n")
    with pytest.raises(InputError, match="row 3, column 'clicks': '7' may sum up many"):
        read_log(unknown).outcomes()
    assert read_log(unknown).outcomes(trials="sent")[1].tolist() == [95, 30]
    assert read_log(unknown).outcomes(reward="clicks")[1] is None
