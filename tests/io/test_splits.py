import pytest

from milcli.errors import InputError, MilWarning
from milcli.io import read_splits

pytestmark = pytest.mark.filterwarnings("error")

DATA = "bag,group,label,x\na,p,1,1\nb,p,1,2\nc,q,0,3\nd,r,1,4\n"
CLAM = ",train,val,test\n0,a,c,d\n1,b,,\n"
ONE, THREE = [("ab", "d")], [("cd", "ab"), ("abd", "c"), ("abc", "d")]


@pytest.fixture
def folds(read, write):
    def folds(*contents, **options):
        bags = read(DATA, **options)
        paths = [write(f"splits{number}", content) for number, content in enumerate(contents)]
        return [("".join(bags.ids[train]), "".join(bags.ids[test])) for train, test in read_splits(paths, bags)]

    return folds


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (CLAM, ONE),
        (",train,val\n0,a,c\n1,b,d\n", [("ab", "cd")]),
        ("Our split\n\n" + CLAM.replace(",", ";").replace("train", "Train"), ONE),
        (",train,val,test\na,True,False,False\nb,True,False,False\nc,False,True,False\nd,False,False,True", ONE),
        ("slide,split\na.svs,train\nb.svs,train\nc.svs,val\nd.svs,test", ONE),
        ("a,train\nb,train\nc,val\nd,test", ONE),
        ("name,part\na,train\nb,train\nc,val\nd,test", ONE),
        ("bag,fold\na,0\nb,0.0\nc,1\nd,2", THREE),
        ("a,0\nb,0\nc,1\nd,2", THREE),
        ("patient,fold\np,0\nq,1\nr,2", THREE),
        ("bag,fold\na,-1\nb,-1\nc,-1\nd,0", [("abc", "d")]),
        (
            "case_id\tslide_id\tdx\tfold_1\tfold_0\n"
            "p\ta\t1\ttrain\ttest\np\tb\t1\ttrain\ttest\nq\tc\t0\ttest\ttrain\nr\td\t1\ttrain\ttrain",
            THREE[:2],
        ),
    ],
)
def test_layouts(folds, content, expected):
    assert folds(content) == expected


def test_each_file_adds_its_folds(folds):
    assert folds(CLAM, CLAM.replace("c,d", "d,c")) == [("ab", "d"), ("ab", "c")]


def test_slides_stand_for_the_bag_that_they_were_merged_into(folds):
    assert folds(CLAM, merge_groups=True) == [("p", "r")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("train,test\na,d\nb,", "leaves out 1 bag of the data: 'c'"),
        (CLAM + "2,z,,", "names 1 bag that the data lacks: 'z'"),
    ],
)
def test_doubtful_splits(folds, content, message):
    with pytest.warns(MilWarning, match=message):
        folds(content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("bag,fold\n", "line 1: a header, but no rows"),
        ("bag,fold\nx,0\ny,1", "none of its ids, such as 'x', 'y', is a bag"),
        ("bag,fold\na,0\nb,0\nc,1\nd,#N/A!", "line 5: the fold '#N/A!' is not a number"),
        ("bag,split\na,train\nb,tset", "line 3: 'tset' is not a side of a split"),
        ("train,test\na,a\nb,c", "'a' would be both trained and tested on"),
        ("bag,fold\na,0\nb,0", "there is no bag to train on"),
        ("bag,label,age\na,1,50", "no folds here"),
    ],
)
def test_bad_splits(folds, content, message):
    with pytest.raises(InputError, match=message):
        folds(content)
