import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_topicseg.collection.masks.class_lists import (
    class_list_text,
    find_class_list,
    read_class_list,
)
from napari_topicseg.collection.masks.legend import (
    Legend,
    default_colour,
    read_legend,
    write_legend,
)
from napari_topicseg.errors import TopicsegError

LISTS = {
    "_classes.csv": (
        "Pixel Value, Class\n0, background\n1, été",
        {0: "background", 1: "été", 255: None},
    ),
    "classes.txt": ("ciel d'été\ngrass", {0: None, 1: "ciel d'été", 2: "grass"}),
    "class_names.txt": ("_background_\nété", {0: "background", 1: "été", 255: None}),
    "labels.txt": ("__ignore__\n_background_\nété", {0: "background", 1: "été", 255: None}),
    "labelmap.txt": (
        "# label:color_rgb:parts:actions\nbackground:0,0,0::\nété:1,2,3:head,foot:",
        {0: "background", 1: "été", 255: None},
    ),
}


@pytest.mark.parametrize("name", LISTS)
@pytest.mark.parametrize(
    ("start", "newline", "end"), [("", "\n", ""), ("\ufeff", "\r\n", "\r\n\r\n"), ("", " \r", "\t")]
)
def test_lists_as_editors_save_them(save, name, start, newline, end):
    text, expected = LISTS[name]
    path = save(name, start + text.replace("\n", newline) + end)
    assert find_class_list(path.parent).names == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\n\nc\n", {0: None, 1: "a", 3: "c"}),
        ("5: a\n9: b\n", {0: None, 5: "a", 9: "b"}),
        ("0 a\n1 b\n", {0: "a", 1: "b"}),
        ('"0";"a";\n"1";"b";\n;;\n', {0: "a", 1: "b"}),
        ('1,pipe 12"\n2,"a, ""b"""\n', {0: None, 1: 'pipe 12"', 2: 'a, "b"'}),
        ("1,a\n3,10um\n", {0: None, 1: "a", 3: "10um"}),
        ("1.0,a\xa0b\n5.0,c\n", {0: None, 1: "a b", 5: "c"}),
        ("0. a\n1. b\n", {0: "a", 1: "b"}),
        ("0 - a\n1 - b\n", {0: "a", 1: "b"}),
        ("a: 0\nb: 255\n", {0: "a", 255: "b"}),
        ("0: Unlabelled\n1: a\n255: ignore\n", {0: None, 1: "a", 255: None}),
        ("1-2 cells\n3-4 cells\n", {0: None, 1: "1-2 cells", 2: "3-4 cells"}),
        ("mix 1:0\nmix 1:1\n", {0: None, 1: "mix 1:0", 2: "mix 1:1"}),
        ("10 µm\n20 µm\n", {0: None, 1: "10 µm", 2: "20 µm"}),
    ],
)
def test_gaps_and_numbers(save, text, expected):
    assert read_class_list(save("classes.txt", text)).names == expected


@pytest.mark.parametrize(
    "names",
    [
        ["# 1", "# 2"],
        ["# 1", "5,6-diol", "void", "=SUM(A1)", '"quoted"'],
        ["1,2-diol", "2,3-diol", "water"],
        ["1,2-diol", "5,6-diol"],
        ["sky", "1:1 mix", "2:1 mix"],
        ["10 - 20 µm", "20 - 50 µm"],
        ["2. stage", "3. stage"],
        ["mix 1:0", "blend 1:1"],
        ['0" gap', '1" gap'],
        ["charge=0"],
        [*"x" * 254, "ignore"],
    ],
)
def test_line_k_names_value_k_whatever_it_looks_like(save, names):
    text = "".join(f"{name}\n" for name in names)
    listed = read_class_list(save("classes.txt", text))
    assert (listed.names, listed.heading) == ({0: None} | dict(enumerate(names, 1)), None)
    assert class_list_text(dict(enumerate(names, 1))) == text


@pytest.mark.parametrize(
    "text",
    [
        'sep=;\nTitle;\n\nPixel Value;Class;\n1;"a, b";\n;;\n',
        'Class,Pixel Value\n"a,\nb",1.0\n',
        "pixel value\tclass\n1\ta, b",
    ],
)
def test_roboflows_table_as_spreadsheets_save_it(save, text):
    assert read_class_list(save("_classes.csv", text)).names == {0: None, 1: "a, b", 255: None}


PIECES = st.sampled_from([*'012#,;:="a ', ". ", " - ", ": ", "void", "ignore"])
NAMES = st.lists(PIECES, max_size=5).map(lambda pieces: " ".join("".join(pieces).split()))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.dictionaries(st.integers(1, 5), NAMES.filter(bool), min_size=1))
def test_any_names_read_back_as_written(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "written.txt"
    path.write_bytes(class_list_text(names).encode())
    listed = read_class_list(path)
    assert (listed.names, listed.heading) == ({0: None} | names, None)


def test_the_nearest_list_within_two_folders_counts(tmp_path, save):
    save("classes.txt", "far")
    save("a/b/labels.txt", "another program's")
    assert find_class_list(tmp_path / "a/b").names[1] == "far"
    assert find_class_list(tmp_path / "a/b/c") is None
    save("a/classes.txt", "near")
    assert find_class_list(tmp_path / "a/b").names[1] == "near"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("classes.txt", "été".encode("cp1252"), "Save it as UTF-8"),
        ("classes.txt", "sky".encode("utf-16"), "Save it as UTF-8"),
        ("classes.txt", b"x\n" * 256, "limit of 255"),
        ("classes.txt", b"id,name\n1,a\n2,b\n", "'id,name' in .* may not be a class"),
        ("classes.txt", b"Title\n,\n0,a\n1,b\nTotal,2\n", "'Title' in"),
        ("classes.txt", b"NaN,a\n2,b\n5,c\n", "'NaN,a' in"),
        ("classes.txt", b"1,a\n1,b\n", "'1,b' in"),
        ("_classes.csv", b"filename, cat\na.jpg, 1\n", "needs the columns"),
        ("_classes.csv", b"Pixel Value, Class\n1, a\n1, b\n", "Line 3"),
        ("labelmap.txt", b"a:0,0,0::\nb\n", "Line 2"),
        ("labelmap.txt", b"a:0,0,0::\nb:1,2::\n", "Line 2"),
        ("labelmap.txt", b"a:1,2,3::\nb:1,2,3::\n", "repeats"),
    ],
)
def test_refusals_name_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(TopicsegError, match=message):
        read_class_list(tmp_path / name)


@pytest.mark.parametrize(
    "legend",
    [
        Legend.of_values([3, 255]),
        Legend.of_names(["0:1 mix", "5:1 mix"]),
        Legend.of_names(["sky", "1:1 mix", "2:1 mix"]),
        Legend.of_names(["# of cells", "sky"]),
        Legend.of_names(["a: 0", "b: 1"]),
        Legend.of_names(["=A1", "# of cells", "細胞, <b>"]),
    ],
)
def test_a_legend_reads_back_as_written(tmp_path, legend):
    write_legend(tmp_path / "classes.txt", legend)
    assert read_legend(tmp_path / "classes.txt") == legend


def test_default_colours_are_distinct_and_never_black():
    assert len({(0, 0, 0), *map(default_colour, range(1, 256))}) == 256
