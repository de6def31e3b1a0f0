"""convert on the layers and models of other libraries."""

import contextlib
import copy
import pickle

import bnorm.torch as bt
import pytest
import timm
import torch
import torchvision
import transformers
from timm import layers
from torch import nn
from torch_steps import HAS_ENABLE, WAYS, assert_same, on_bnorm, pair, step
from transformers.models.gemma3.modeling_gemma3 import Gemma3RMSNorm
from transformers.models.llama.modeling_llama import LlamaRMSNorm
from transformers.models.olmo2.modeling_olmo2 import Olmo2RMSNorm
from transformers.models.t5.modeling_t5 import T5LayerNorm

FOREIGN = [
    layers.BatchNormAct2d(6),
    layers.BatchNormAct2d(6, apply_act=False),
    layers.BatchNormAct2d(6, act_layer=nn.PReLU),
    layers.GroupNormAct(6, 2, act_layer=nn.SiLU),
    layers.GroupNorm1(6),
    layers.LayerNorm(5),
    layers.LayerNorm2d(6),
    layers.LayerNormAct2d(6, act_layer=nn.GELU),
    torchvision.models.convnext.LayerNorm2d(6),
    *(kind(5) for kind in (LlamaRMSNorm, Gemma3RMSNorm, Olmo2RMSNorm, T5LayerNorm)),
]


@pytest.mark.parametrize("memory_format", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize("layer", FOREIGN, ids=lambda layer: type(layer).__name__)
def test_a_foreign_layer(layer, memory_format, executions):
    theirs, ours = pair(copy.deepcopy(layer))
    assert repr(ours) == f"bnorm.{theirs}"
    x = torch.randn(3, 6, 4, 5).contiguous(memory_format=memory_format)
    assert_same(step(pickle.loads(pickle.dumps(ours)), x), step(theirs, x), 5e-5)
    assert len(executions()) == 2
    assert type(bt.revert(ours)) is type(theirs)


@pytest.mark.parametrize("layer", FOREIGN[-4:], ids=lambda layer: type(layer).__name__)
def test_a_language_model_rounds_where_it_did(layer):
    theirs, ours = pair(type(layer)(512).bfloat16())
    x = torch.randn(64, 512).bfloat16()
    assert (ours(x) != theirs(x)).float().mean() < 1e-3
    for dtype in (torch.float32, torch.float16):
        assert torch.equal(
            ours(hidden_states=x.to(dtype)) if "Gemma" not in repr(layer) else ours(x=x.to(dtype)),
            theirs(x.to(dtype)),
        )


def test_the_report_gives_reasons():
    class Halved(nn.BatchNorm2d):
        def forward(self, x):
            return super().forward(x) / 2

    scope = {"__name__": "transformers.odd", "Base": LlamaRMSNorm}
    exec("class OddRMSNorm(Base):\n def forward(self, x): return super().forward(x) + 1e-3", scope)
    impostor = scope["OddRMSNorm"]
    model = nn.Sequential(
        nn.GroupNorm(1, 3), nn.ReLU(), Halved(3), impostor(3), layers.EvoNorm2dB0(3)
    )
    parameters, state = list(model.parameters()), torch.get_rng_state()
    assert bt.report(model).left["0"] == "GroupNorm: it was not converted"
    assert bt.convert(model, fuse=True) is model
    assert all(a is b for a, b in zip(parameters, model.parameters(), strict=True))
    assert torch.equal(state, torch.get_rng_state())
    assert str(bt.report(model)).splitlines() == [
        "bnorm has 1 of 4 normalization layers, and fuses in 1 blocks.",
        "Left 2: Halved: it is a subclass that may compute something else; "
        "enable() reaches its kernel.",
        "Left 3: OddRMSNorm: its results differ from those of the formulas that bnorm knows.",
        "Left 4: EvoNorm2dB0: bnorm does not know its class.",
    ]


@pytest.mark.parametrize("name", ["resnet18", "densenet121", "mobilenet_v3_small", "convnext_tiny"])
def test_every_layer_of_a_torchvision_model_reaches_bnorm(name, executions):
    theirs = torchvision.models.get_model(name).eval()
    ours, x = bt.convert(copy.deepcopy(theirs), fuse=True), torch.randn(2, 3, 32, 32)
    found = bt.report(ours)
    with torch.no_grad():
        assert_same(ours(x), theirs(x), 1e-4)
    assert not found.left
    assert len(executions()) == len(found.taken)


@pytest.mark.parametrize("way", WAYS[1:])
def test_resnet18_gives_the_same_logits_and_losses(way, executions):
    theirs = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    images = nn.functional.interpolate(torch.randn(8, 3, 12, 12), size=96, mode="bicubic")

    # These steps magnify rounding so much that PyTorch's own f32 strays 10% from its f64.
    def losses(model):
        optimizer = torch.optim.SGD(model.double().train().parameters(), lr=1e-3, momentum=0.9)
        for _ in range(10):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(images.double()), torch.arange(8))
            loss.backward()
            optimizer.step()
            yield loss.item()

    with on_bnorm(way, theirs) as ours:
        logits = ours(images)
        assert len(executions()) == 20
        actual = list(losses(ours))
    assert_same(logits, theirs(images), 1e-4)
    assert torch.equal(logits.argmax(1), theirs(images).argmax(1))
    expected = list(losses(theirs))
    assert expected[-1] < expected[0] / 2
    assert actual == pytest.approx(expected, rel=1e-6)


def test_t5_gives_the_same_translation(executions):
    name = "google-t5/t5-small"
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    prompt = tokenizer("translate English to German: The house is small.", return_tensors="pt")

    def translate():
        made = model.generate(
            **prompt, max_new_tokens=12, output_logits=True, return_dict_in_generate=True
        )
        return tokenizer.decode(made.sequences[0], skip_special_tokens=True), made.logits

    expected = translate()
    found = bt.report(bt.convert(model, fuse=True))
    with bt.enable() if HAS_ENABLE else contextlib.nullcontext():
        actual = translate()
    assert (len(found.taken), found.left) == (32, {})
    assert len(executions()) == 13 + 19 * len(actual[1])
    assert actual[0] == expected[0] == "Das Haus ist klein."
    assert_same(actual[1], expected[1], 1e-4)
