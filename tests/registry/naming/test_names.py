import pytest
from hypothesis import given
from hypothesis import strategies as st

from boldbench.benchmark import describe
from boldbench.registry import BenchError, Recipe, resolve
from boldbench.registry.naming.parts import resolve_part

ENHANCED = "enc_dec+cnn+local20+rank60+coattn4"


@pytest.mark.parametrize(
    ("name", "canonical"),
    [
        ("enc_dec+rank:k=60+local", "enc_dec+local20+rank60"),
        ("enc_dec + local:window=020 + rank", "enc_dec+local20+rank60"),
        ("enc_dec:reverse=false+mlp+coattn8+linear", "enc_dec"),
        ("enc_dec:reverse=True", "enc_dec:reverse=true"),
        ("enc_time+linear", "enc_time"),
        ("enc_dec+local:layer=all,window=10", "enc_dec+local:window=10,layer=all"),
        ("enc_dec+rank30:dropout=0", "enc_dec+rank:k=30,dropout=0.0"),
        ("enhanced_transformer", ENHANCED),
        ("enhanced_transformer+rank30", ENHANCED.replace("rank60", "rank30")),
        ("enhanced_transformer+conv4", ENHANCED.replace("cnn", "conv4")),
        ("enhanced_transformer+linear+coattn", "enc_dec+local20+rank60"),
        ("enhanced_transformer+enc_dec:depth=3", ENHANCED.replace("_dec", "_dec:depth=3")),
        ("pheno:c=1", "pheno"),
    ],
)
def test_spellings_share_a_canonical_name(name, canonical):
    assert resolve(name).name == canonical
    assert resolve(canonical) == resolve(name)


def test_a_preset_is_known_by_its_parts():
    assert resolve("enc_dec+coattn4+rank+local+cnn").preset == "enhanced_transformer"
    assert resolve("enhanced_transformer+rank30").preset is None


def test_a_registered_name_wins_over_trailing_digits():
    assert resolve_part("adhd200", "datasets").word == "adhd200"
    assert resolve_part("kfold10", "splits").arguments["folds"] == 10


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("enc_dec+rnak60", "Did you mean 'rank'"),
        ("ENC_DEC", "Did you mean 'enc_dec'"),
        ("enc_dec+local:widow=3", "Did you mean 'window'"),
        ("enc_dec+rank0", "k must be a whole number from 1"),
        ("enc_dec+rank:dropout=nan", "dropout must be a number"),
        ("enc_dec+local:layer=first", "or all"),
        ("enc_dec+conv6", "from 2 to 5"),
        ("enc_dec+cnn3", "takes no number"),
        ("enc_dec+rank3:k=4", "sets k twice"),
        ("enc_dec+local+local10", "names local twice"),
        ("enc_dec+cnn+conv3", "both the embedding of the roi axis"),
        ("enc_dec++local", "empty part"),
        ("enc_dec+local:10", "Write key=value"),
        ("local+enc_dec", "starts with a backbone"),
        ("enc_dec+enc_time", "each a whole model"),
        ("site+local", "not a network"),
        ("enc_time+cnn", "enc_time has none"),
        ("enc_time+coattn", "takes no decoders"),
        ("enc_time+rank", "roi axis, and enc_time has none"),
        ("enc_dec+local:layer=3", "has only 2"),
        ("enc_dec+coattn3", "3 heads do not divide"),
        ("enc_dec+conv:blocks=5,pool=4", "too short to pool"),
        ("enhanced_transformer:k=3", "takes no parameters"),
        ("x" * 2000, "at most 1000"),
    ],
)
def test_a_wrong_name_says_why(name, message):
    with pytest.raises(BenchError, match=message):
        describe(name)


PIECES = "enc_dec enc_roi site enhanced_transformer local rank cnn conv coattn + + + : , = 3 60"


@given(st.lists(st.sampled_from([*PIECES.split(), "k=", "layer=all", " "]) | st.text(max_size=2)))
def test_any_text_resolves_to_a_fixed_point_or_is_refused(pieces):
    try:
        name = resolve("enc_dec+" + "".join(pieces)).name
    except BenchError:
        return
    assert resolve(name).name == name


@given(st.permutations(["conv2", "local5", "rank:k=7,dropout=0.2", "coattn2", "mlp:hidden=9"]))
def test_the_order_of_parts_does_not_matter(parts):
    expected = "enc_dec+conv2+local5+rank:k=7,dropout=0.2+coattn2+mlp:hidden=9"
    assert resolve("+".join(["enc_dec", *parts])).name == expected


def test_recipe_values_are_read_from_text():
    changed = Recipe().updated({"lr": "1e-2", "epochs": 3, "patience": "none"})
    assert changed == Recipe(lr=0.01, epochs=3, patience=None)
    for wrong in ({"epochs": "2.5"}, {"epochs": 0}, {"lr": "-1"}, {"precision": "half"}):
        with pytest.raises(BenchError, match="must be"):
            Recipe().updated(wrong)


def test_a_short_name_is_a_preset_and_what_is_added_to_it():
    for name in ("compact+rank30", "compact_transformer+dilated2", "compact", "enc_dec+local20"):
        spec = resolve(resolve(name).name)
        assert resolve(spec.short_name) == spec
        assert len(spec.short_name) <= len(name)
