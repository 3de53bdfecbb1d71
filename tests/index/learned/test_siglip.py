import io
import json
import re
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image, ImageDraw, ImageOps
from playwright.sync_api import expect
from scipy.special import softmax

from graphs.arrays import unit_rows
from index.decoding.reading import read_picture
from index.ingest import batches
from index.learned import models
from index.learned.siglip import Siglip
from index.parallel import Inline
from retrieval import InputError, evaluate
from retrieval.collection import searcher_of
from retrieval.demo import render, scene
from retrieval.options import Options
from retrieval.query import prepare
from retrieval.search import pipeline, words
from retrieval.search.context import Context
from retrieval.web.server import make_app
from tests.pages import download, draw, look_again, titles
from tests.tools import badge, clutter, lines, names, overlap, with_thing
from tests.videos import shots, write_video

safetensors = pytest.importorskip("safetensors.numpy")
sentencepiece = pytest.importorskip("sentencepiece")

WIDTH, PATCH, SIDE, LENGTH, PIECES = 128, 8, 32, 16, 30


def made_weights():
    random, held = np.random.default_rng(0), {}

    def part(name, *shape):
        held[f"{name}.weight"] = random.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        held[f"{name}.bias"] = random.normal(0, 0.1, shape[0])

    def norm(name):
        part(name, WIDTH)
        held[f"{name}.weight"] = random.uniform(0.3, 2, WIDTH)

    def perceptron(name):
        part(f"{name}.mlp.fc1", 2 * WIDTH, WIDTH)
        part(f"{name}.mlp.fc2", WIDTH, 2 * WIDTH)

    for tower, places in (("vision_model", (SIDE // PATCH) ** 2), ("text_model", LENGTH)):
        held[f"{tower}.embeddings.position_embedding.weight"] = random.normal(
            0, 0.3, (places, WIDTH)
        )
        for layer in (f"{tower}.encoder.layers.{number}" for number in range(2)):
            for name in ("q", "k", "v", "out"):
                part(f"{layer}.self_attn.{name}_proj", WIDTH, WIDTH)
            norm(f"{layer}.layer_norm1")
            norm(f"{layer}.layer_norm2")
            perceptron(layer)
    part("vision_model.embeddings.patch_embedding", WIDTH, 3, PATCH, PATCH)
    part("vision_model.head.attention.out_proj", WIDTH, WIDTH)
    part("text_model.head", WIDTH, WIDTH)
    perceptron("vision_model.head")
    for name in (
        "vision_model.post_layernorm",
        "vision_model.head.layernorm",
        "text_model.final_layer_norm",
    ):
        norm(name)
    held["vision_model.head.probe"] = random.normal(0, 1, (1, 1, WIDTH))
    held["vision_model.head.attention.in_proj_weight"] = random.normal(0, 0.1, (3 * WIDTH, WIDTH))
    held["vision_model.head.attention.in_proj_bias"] = random.normal(0, 0.1, 3 * WIDTH)
    held["text_model.embeddings.token_embedding.weight"] = random.normal(0, 1, (PIECES, WIDTH))
    return {name: array.astype(np.float32) for name, array in held.items()}


HELD = made_weights()


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiny")
    safetensors.save_file(HELD, folder / "model.safetensors")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["a red bicycle", "the quick swan", "hills and a key"] * 9),
        model_writer=(tokenizer := io.BytesIO()),
        vocab_size=PIECES, pad_id=0, eos_id=1, bos_id=2, unk_id=3, model_type="bpe", minloglevel=3,
    )  # fmt: skip
    (folder / "tokenizer.model").write_bytes(tokenizer.getvalue())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        yield folder


def dense(values, name):
    return (
        values @ HELD[f"{name}.weight"].reshape(len(HELD[f"{name}.bias"]), -1).T
        + HELD[f"{name}.bias"]
    )


def norm(values, name):
    values = (values - values.mean(-1, keepdims=True)) / np.sqrt(
        values.var(-1, keepdims=True) + 1e-6
    )
    return values * HELD[f"{name}.weight"] + HELD[f"{name}.bias"]


def attention(*parts):
    query, key, value = (part.reshape(-1, WIDTH // 64, 64).swapaxes(0, 1) for part in parts)
    return (
        (softmax(query @ key.swapaxes(1, 2) / 8, axis=-1) @ value).swapaxes(0, 1).reshape(-1, WIDTH)
    )


def with_perceptron(tokens, name, norm_name):
    hidden = dense(norm(tokens, f"{name}.{norm_name}"), f"{name}.mlp.fc1")
    hidden = hidden * (1 + np.tanh(0.79788456 * (hidden + 0.044715 * hidden**3))) / 2
    return tokens + dense(hidden, f"{name}.mlp.fc2")


def tower(tokens, name):
    tokens = tokens + HELD[f"{name}.embeddings.position_embedding.weight"]
    for layer in (f"{name}.encoder.layers.{number}" for number in range(2)):
        normed = norm(tokens, f"{layer}.layer_norm1")
        mixed = attention(*(dense(normed, f"{layer}.self_attn.{part}_proj") for part in "qkv"))
        tokens = tokens + dense(mixed, f"{layer}.self_attn.out_proj")
        tokens = with_perceptron(tokens, layer, "layer_norm2")
    return tokens


def test_the_picture_tower_agrees_with_a_plain_forward_pass(tiny):
    rgb = np.random.default_rng(1).integers(0, 256, (SIDE, SIDE, 3), np.uint8)
    steps, head = range(0, SIDE, PATCH), "vision_model.head"
    patches = [
        rgb[y : y + PATCH, x : x + PATCH].transpose(2, 0, 1).ravel() for y in steps for x in steps
    ]
    tokens = dense(np.array(patches) / 127.5 - 1, "vision_model.embeddings.patch_embedding")
    tokens = norm(tower(tokens, "vision_model"), "vision_model.post_layernorm")
    weights, biases = (
        np.split(HELD[f"{head}.attention.in_proj_{part}"], 3) for part in ("weight", "bias")
    )
    sources = zip((HELD[f"{head}.probe"], tokens, tokens), weights, biases, strict=True)
    gathered = attention(*(source @ weight.T + bias for source, weight, bias in sources))
    exact = with_perceptron(dense(gathered, f"{head}.attention.out_proj"), head, "layernorm")[0]
    model, values = Siglip(tiny / "model.safetensors"), tokens @ weights[2].T + biases[2]
    assert model.embed(rgb) @ unit_rows(exact) > 0.995
    alone = with_perceptron(dense(values, f"{head}.attention.out_proj"), head, "layernorm")
    assert (model.embed_patches(rgb)[1:] * unit_rows(alone)).sum(axis=1).min() > 0.99


def test_the_text_tower_agrees_with_a_plain_forward_pass(tiny):
    pieces = sentencepiece.SentencePieceProcessor(str(tiny / "tokenizer.model")).encode("a swan")
    rows = HELD["text_model.embeddings.token_embedding.weight"][
        [*pieces, 1, *[0] * LENGTH][:LENGTH]
    ]
    exact = dense(
        norm(tower(rows, "text_model"), "text_model.final_layer_norm")[-1], "text_model.head"
    )
    model = Siglip(tiny / "model.safetensors")
    assert model.embed_words("A Swan") @ unit_rows(exact) > 0.995
    assert np.isfinite(model.embed_words("東京 swan " * 999)).all()


@pytest.fixture
def means(tiny, monkeypatch):
    """Makes any words mean the same as these pictures."""
    encoder = models.load_encoder(models.identified(str(tiny)))

    def teach(wanted, others):
        ours, theirs = (
            np.mean([encoder.embed(read_picture(path).rgb) for path in paths], axis=0)
            for paths in (wanted, others)
        )
        shared = unit_rows(theirs)
        meaning = unit_rows(ours - shared * (ours @ shared))
        monkeypatch.setattr(encoder, "embed_words", lambda _: meaning)
        monkeypatch.setattr(encoder, "common", lambda: 1e-3 * np.array([shared, -shared]))

    return teach


def test_words_for_a_scene_find_pictures_and_box_nothing(small, folder, tiny, means, cli, tmp_path):
    small.index(model=tiny)
    means([folder / "4.jpg"], folder.iterdir())
    results = small.search(words="hills")
    assert (names(results)[0], results.mode, len(results)) == ("4.jpg", "words", 6)
    assert not any(hit.matches for hit in results)
    run = cli("search", "--words", "<b>hills", "--json", "--report", tmp_path / "hits.html")
    assert [hit["path"] for hit in lines(run)] == [hit.path for hit in results]
    assert "<b>hills" not in (tmp_path / "hits.html").read_text()
    client = TestClient(make_app(small), "http://localhost")
    found = client.post("/api/search/words?words=hills").json()
    assert [hit["path"] for hit in found["hits"]] == [hit.path for hit in results]
    assert "hills" in client.get(f"/api/searches/{found['search']}/hits/1").text


BASIS = np.linalg.qr(np.random.default_rng(0).normal(size=(WIDTH, WIDTH)))[0].astype(np.float32)
AXES = dict(zip(["anything", "red", "green", "blue", "dusk"], BASIS, strict=False))


@pytest.fixture
def colours(empty, tiny, tmp_path, monkeypatch):
    """Pictures of coloured things, and a model whose patches and words mean their colours."""
    encoder = models.load_encoder(models.identified(str(tiny)))

    def patches(rgb, alone=False):
        pure = (np.asarray(Image.fromarray(rgb).resize((14, 14), Image.Resampling.BOX)) / 255) ** 4
        rows = np.zeros((196, WIDTH), np.float32)
        rows[:, 1:4], rows[:, 9] = 0.4 * pure.reshape(-1, 3), 1
        return unit_rows(np.vstack([rows.mean(axis=0), rows]) @ BASIS)

    monkeypatch.setattr(encoder, "embed_patches", patches)
    common = 0.9 * AXES["anything"] + np.outer([0, 0.4], AXES["dusk"]).astype(np.float32)
    monkeypatch.setattr(encoder, "common", lambda: common)
    monkeypatch.setattr(
        encoder, "embed_words", lambda text: common[0] + 0.6 * sum(map(AXES.get, text.split()))
    )
    (folder := tmp_path / "things").mkdir()
    for name, things in THINGS.items():
        draw = ImageDraw.Draw(image := Image.new("RGB", (560, 420), "#444"))
        for colour, box in things:
            draw.rectangle(box, colour)
        image.save(folder / name)
    empty.index(folder, model=tiny)
    return empty


THINGS = {
    "one.png": [("red", (320, 60, 480, 210))],
    "two.png": [("red", (40, 30, 200, 150)), ("red", (360, 270, 520, 390))],
    "both.png": [("red", (40, 30, 280, 240)), ("blue", (360, 240, 520, 390))],
    "blue.png": [("blue", (80, 90, 240, 300))],
    "none.png": [],
}


def test_words_for_a_thing_box_each_one_and_verify_only_those(colours):
    hits = colours.search(words="red", confident=True)
    assert sorted(names(hits)) == ["both.png", "one.png", "two.png"]
    for name, hit in zip(names(hits), hits, strict=True):
        true = [box for colour, box in THINGS[name] if colour == "red"]
        assert min(map(overlap, sorted(one.box for one in hit.finds), true, strict=True)) > 0.5
        assert hit.matches[0].contours
    assert colours.search(words="green", confident=True) == []


def test_words_find_and_box_a_moment_of_a_video(colours, tmp_path):
    (folder := tmp_path / "things").joinpath("blue.png").rename(blue := tmp_path / "blue.png")
    frames = [np.asarray(Image.open(path)) for path in (folder / "one.png", blue)]
    write_video(folder / "clip.mp4", shots(*((frame, 1) for frame in frames)))
    with pytest.MonkeyPatch.context() as patch:  # so that the made model sees the frames
        patch.setattr("index.ingest.videos.isolated", lambda work, *_: work())
        colours.index()
    (hit,) = colours.search(words="blue", name="clip", confident=True)
    assert hit.spans == [[1, 2]]
    assert overlap(hit.matches[0].box, THINGS["blue.png"][0][1]) > 0.5


def test_the_name_of_a_scene_is_found_and_not_boxed(colours):
    hits = colours.search(words="blue dusk", confident=True)
    assert (sorted(names(hits)), hits[0].matches) == (["blue.png", "both.png"], [])


def test_damaged_tokens_are_reported_and_made_again(colours):
    with closing(sqlite3.connect(colours.path / "contourdb.sqlite")) as db, db:
        db.execute("UPDATE tokens SET data = substr(data, 2) WHERE picture = 1")
    assert len(colours.check()) == 1
    assert (colours.index().embedded, colours.check()) == (1, [])


@pytest.mark.parametrize(
    "asked",
    [{"words": "red, not blue"}, {"words": "red -blue"}, {"words": "red", "without": ["blue"]}],
)
def test_what_is_not_wanted_falls_and_is_not_verified(colours, asked):
    hits = colours.search(**asked)
    verified = [name for name, hit in zip(names(hits), hits, strict=True) if hit.confident]
    assert sorted(verified) == sorted(names(hits)[:2]) == ["one.png", "two.png"]
    assert any('"blue"' in note for note in hits.notes) == ("not" in asked["words"])
    with pytest.raises(InputError, match="only what is not wanted"):
        colours.search(words="-blue")


def test_a_boxed_part_boxes_other_things_of_its_kind(colours):
    other = ImageOps.colorize(clutter(0).convert("L"), "#00a", "#00f")
    hits = colours.search(other, box=(90, 100, 330, 290), mode="scene")
    assert (names(hits)[0], any(hit.confident for hit in hits)) == ("blue.png", False)
    boxes = {name: hit.matches[0].box for name, hit in zip(names(hits), hits, strict=True)}
    assert min(overlap(boxes[name], THINGS[name][-1][1]) for name in ("blue.png", "both.png")) > 0.5


def test_embeddings_without_tokens_are_searched_and_then_given_them(colours):
    with closing(sqlite3.connect(colours.path / "contourdb.sqlite")) as db, db:
        db.execute("DELETE FROM tokens")
    assert (names(hits := colours.search(words="red", top=1)), hits[0].matches) == (
        ["both.png"],
        [],
    )
    assert (colours.index().embedded, colours.index().embedded) == (5, 0)
    assert colours.search(words="red")[0].matches


def test_one_command_leads_from_a_folder_to_words(folder, tiny, cli, tmp_path):
    asked = "search", "--words", "a swan", "--in", folder, "--db", tmp_path / "other db"
    assert f"--model siglip2 --db '{tmp_path}/other db' {folder}" in cli(*asked).stderr
    assert len(lines(cli(*asked, "--model", tiny, "--json"))) == 6


def test_every_graph_can_be_searched_before_the_first_embedding(empty, folder, demo, tiny):
    seen = []

    def look(stage, *_):
        if stage == "Embedding" and not seen:
            seen.append(names(empty.search(demo.scene(5), 1, confident=True)))

    assert (empty.index(folder, model=tiny, progress=look).embedded, seen) == (6, [["5.jpg"]])


def test_words_choose_the_things_and_a_drawing_orders_them_by_pose(
    empty, demo, tiny, means, tmp_path
):
    (folder := tmp_path / "ponds").mkdir()
    for name, colour in (("blue", "#9cf"), ("red", "#f66")):
        swan, box = with_thing(
            Image.new("RGB", (640, 480), colour), "swan", "translate(320 240) scale(2)"
        )
        swan.save(folder / f"{name}-same.png")
        ImageOps.mirror(swan).save(folder / f"{name}-turned.png")
    empty.index(folder, model=tiny)
    means(folder.glob("blue*"), folder.iterdir())
    hits = empty.search(demo.drawing("swan"), words="on blue", mirror=False)
    assert names(hits)[:2] == ["blue-same.png", "blue-turned.png"]
    assert overlap(hits[0].matches[0].box, box) > 0.7
    assert [name for name, hit in zip(names(hits), hits, strict=True) if hit.confident] == [
        "blue-same.png"
    ]


def test_words_order_a_photos_matches(small, folder, demo, tiny, means):
    ImageOps.grayscale(render(scene(0)[0])).save(folder / "grey.jpg")
    small.index(model=tiny)
    means([folder / "grey.jpg"], [folder / "0.jpg"])
    assert names(small.search(demo.scene(0), 2)) == ["0.jpg", "grey.jpg"]
    assert names(small.search(demo.scene(0), 2, words="grey")) == ["grey.jpg", "0.jpg"]


def test_words_leave_an_unclear_picture_both_its_readings(empty, tiny, tmp_path):
    (shown := Image.new("RGB", (640, 480), "white")).paste(badge(), (120, 40))
    (ground := clutter(1)).paste(badge().resize((300, 300)), (100, 40))
    empty.index(tmp_path, model=tiny)
    empty.add(ground, "with it")
    empty.add(clutter(2), "without it")
    hits = empty.search(shown, words="a badge")
    assert "searched as one too" in hits.notes[0]
    assert (hits[0].path, hits[0].confident, "appearance" in hits[0].sources) == (
        "with it",
        True,
        True,
    )


def test_words_and_a_thorough_drawing_try_every_picture(small, demo, tiny, monkeypatch):
    small.index(model=tiny)
    monkeypatch.setattr(pipeline, "CHOSEN", 1)
    monkeypatch.setattr(words, "PROPOSED", 0)
    for thorough, tried in ((False, 2), (True, 6)):
        options = Options(1, words="a swan", thorough=thorough)
        context = Context(searcher_of([small]), Inline(), options)
        ranking, _ = pipeline.search(prepare(demo.drawing("swan"), options).readings, context)
        assert len(ranking) == tried


def test_a_key_is_searched_with_the_model_too(small, demo, tiny):
    small.index(model=tiny)
    small.add(demo.scene(3), "frame")
    best = small.search("frame")[0]
    assert (names([best]), "model" in best.sources) == (["3.jpg"], True)


def test_a_decisive_graph_outweighs_a_model_that_knows_nothing(empty, demo, tiny):
    empty.index(demo.pictures, model=tiny)
    assert names(empty.search(demo.folder / "snapshot.jpg", 1, confident=True)) == ["scene-07.jpg"]
    hits = empty.search(demo.drawing("swan"), 20)
    assert all(hit.matches for hit in hits)
    assert {hit.path for hit in hits[:5]} <= demo.showing("swan")


def test_searches_work_while_the_model_is_added(small, demo, tiny, monkeypatch):
    monkeypatch.setattr(batches, "COMMIT_SECONDS", 0)

    def interrupt(stage, done, total):
        if stage == "Embedding" and done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        small.index(model=tiny, progress=interrupt)
    assert names(small.search(demo.scene(5), 1)) == ["5.jpg"]
    results = small.search(words="hills")
    assert (len(results), "seen 2 of the 6" in results.notes[0]) == (2, True)
    assert (small.index().embedded, small.search(words="hills").notes) == (4, [])


@pytest.mark.parametrize(("width", "heads"), [(1152, None), (144, None), (WIDTH, 4)])
def test_a_size_with_other_heads_is_refused(small, tmp_path, width, heads):
    table = {"text_model.embeddings.token_embedding.weight": np.zeros((PIECES, width), np.float32)}
    safetensors.save_file(HELD | table, tmp_path / "model.safetensors")
    if heads:
        config = {"vision_config": {"num_attention_heads": heads}}
        (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="so400m"):
        small.index(model=tmp_path)


def test_embeddings_come_with_their_paths(small, folder, tiny):
    with pytest.raises(InputError, match="--model"):
        small.embeddings()
    small.index(model=tiny)
    paths, vectors = small.embeddings()
    (path,), (vector,) = small.embeddings(name="3.jpg")
    assert (paths, path) == ([row["path"] for row in small.list()], str(folder / "3.jpg"))
    assert np.array_equal(vectors[3], vector)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx(np.ones(6), abs=0.01)


def test_without_such_a_model_the_error_gives_the_command(small, cli):
    run = cli("search", "--words", "a swan")
    assert (run.returncode, "contourdb index --model siglip2" in run.stderr) == (2, True)
    for text in (None, " ", 7):
        with pytest.raises(InputError, match="words"):
            small.search(words=text)


def test_eval_runs_a_manifests_words(folder, demo, tiny, means, tmp_path):
    means([folder / "4.jpg"], folder.iterdir())
    query = {"query": str(demo.scene(4)), "words": "hills", "relevant": [str(folder / "4.jpg")]}
    (manifest := tmp_path / "m.json").write_text(
        json.dumps({"folders": [str(folder)], "queries": [query]})
    )
    figures = evaluate(manifest, model=tiny)
    assert (figures["words_mAP"], figures["words_and_query_top10"]) == (1, 1)
    assert "words_mAP" not in evaluate(manifest)
    del query["query"]
    manifest.write_text(json.dumps({"folders": [str(folder)], "queries": [query]}))
    assert evaluate(manifest, model=tiny)["mAP"] == 1


def test_the_page_searches_with_words_alone_and_with_a_drawing(
    small, tiny, means, serve, open_page
):
    page = open_page(serve(small).address)
    page.get_by_label("Words").fill("a swan")
    expect(page.locator("#words-hint")).to_be_visible()
    small.index(model=tiny)
    look_again(page)
    expect(page.locator("#status")).to_contain_text("Searched by words")
    assert titles(page, "#hits") == [hit.path for hit in small.search(words="a swan")]
    with page.expect_request(re.compile(r"search/drawing.*words=a\+swan")):
        draw(page, "swan")
    expect(page.locator("#status")).to_contain_text("Searched by outline")
    expect(page.locator("#words-hint")).to_be_hidden()


def test_the_page_boxes_words_and_names_them(colours, serve, open_page):
    page = open_page(serve(colours).address + "#search?words=blue")
    expect(page.locator("#status")).to_contain_text("with “blue”")
    expect(page.locator("#hits .verified rect[stroke]")).to_have_count(2)
    expect(page.locator("#hits > :nth-child(3)")).to_have_text("Nearest pictures, not verified")
    assert all("words: blue" in download(page, kind) for kind in ("CSV", "report"))
