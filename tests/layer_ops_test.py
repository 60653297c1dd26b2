"""The layer's ops against NumPy, their bad input, and the token that counts them."""

import json
import unittest

import numpy as np
from commands import CommandTest, usable_devices
from random_chains import save_tensors

CHUNK = 64


def as_f16(values):
    return values.astype(np.float16).astype(np.float32)


def as_bf16(values):
    bits = np.ascontiguousarray(values, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32)


def chunked_delta_net(inputs, operand=np.float32):
    """One head as the libraries do it: in chunks, with decays from prefix sums, and every product's factors converted."""

    def product(left, right):
        return operand(left) @ operand(right)

    q, k, v, g, beta = (inputs[name][0, :, 0] for name in ("q", "k", "v", "g", "beta"))
    state, outs = inputs["state"][0, 0], []
    for first in range(0, len(q), CHUNK):
        own = slice(first, first + CHUNK)
        sums, strengths = np.cumsum(g[own], 0), beta[own, None]
        decays = np.tril(np.exp(np.tril(sums - sums.T)))
        overlaps = np.tril(strengths * decays * product(k[own], k[own].T), -1)
        inverse = np.linalg.inv(np.eye(len(sums), dtype=np.float32) + overlaps)
        deltas = product(inverse, strengths * (v[own] - np.exp(sums) * product(k[own], state.T)))
        outs.append(np.exp(sums) * product(q[own], state.T) + product(decays * product(q[own], k[own].T), deltas))
        state = np.exp(sums[-1]) * state + product(deltas.T, np.exp(sums[-1] - sums) * k[own])
    out = np.concatenate(outs) / np.float32(np.sqrt(q.shape[-1]))
    return {"expected.out": out[None, :, None], "expected.state_out": state[None, None, None]}


def delta_net_inputs(tokens, rate, size=64):
    random = np.random.default_rng(0)
    q, k, v = random.standard_normal((3, 1, tokens, 1, size))
    inputs = {
        "q": q / np.linalg.norm(q, axis=-1, keepdims=True),
        "k": k / np.linalg.norm(k, axis=-1, keepdims=True),
        "v": v,
        "g": -rate * random.random((1, tokens, 1, 1)),
        "beta": random.random((1, tokens, 1)),
        "state": 0.2 * random.standard_normal((1, 1, size, size)),
    }
    return {name: values.astype(np.float32) for name, values in inputs.items()}


class FileTest(CommandTest):
    def file(self, op, tensors, **metadata):
        save_tensors(self.folder / "op.safetensors", tensors, {"op": op} | metadata)
        return ["--inputs", "op.safetensors"]


class DeltaNet(FileTest):
    def test_a_chunked_answer_meets_its_own_class_and_no_tighter_one(self):
        for rate in (0, 0.02, 3):
            inputs = delta_net_inputs(1000, rate)
            for operand, own, tighter in [
                (np.float32, "f32", None),
                (as_f16, "reduced", "f32"),
                (as_bf16, "bf16", "f32"),
            ]:
                with self.subTest(rate=rate, own=own):
                    tensors = inputs | chunked_delta_net(inputs, operand)
                    self.check(*self.file("gated_delta_net", tensors, precision=own))
                    if tighter:
                        self.check(*self.file("gated_delta_net", tensors, precision=tighter), exit_code=1)

    def test_after_thousands_of_tokens_without_decay_one_percent_still_shows(self):
        inputs = delta_net_inputs(8192, 0)
        tensors = inputs | chunked_delta_net(inputs)
        rows = self.saved("check", *self.file("gated_delta_net", tensors))["results"]
        self.assertEqual({row["untested_share"] for row in rows}, {0})
        tensors["expected.out"][0, -1] *= 1.01
        self.assertIn("token 8191", self.check(*self.file("gated_delta_net", tensors), exit_code=1).stdout)


class Router(FileTest):
    def route(self, ids, exit_code=0):
        logits = np.array([[1, 3, 3, 0, 2, 3]], np.float32)
        shares = np.exp(logits[0, ids])
        answers = {"expected.ids": np.array([ids], np.int32), "expected.weights": shares[None] / shares.sum()}
        self.check(*self.file("moe_route", {"logits": logits} | answers, k="4"), exit_code=exit_code)

    def test_ties_may_fall_either_way_but_the_best_come_first_and_once(self):
        self.route([1, 2, 5, 4])
        self.route([5, 1, 2, 4])
        for wrong in ([1, 2, 4, 5], [1, 1, 2, 4], [1, 2, 5, 0]):
            self.route(wrong, exit_code=1)


class BadInput(FileTest):
    def test_sizes_and_parameters(self):
        for op, setting, words in [
            ("gated_delta_net", "n_key_head=5", "n_key_head"),
            ("gated_delta_net", "head_order=tilde", "did you mean 'tiled'"),
            ("delta_net_block", "eps=-1", "eps must not be negative"),
            ("ssm_conv_silu", "d_conv=1", "must be from 2"),
            ("moe_route", "k=600", "k is 600, but there are"),
            ("moe_route", "gating=softmx", "did you mean 'softmax'"),
            ("lightning_indexer", "n_kv=0", "from 1 to"),
            ("hc_comb", "n_iter=1000000", "n_iter is 1000000"),
        ]:
            with self.subTest(setting):
                self.assertIn(words, self.check("--op", op, "--set", setting, exit_code=2).stderr)

    def test_indices_past_their_tables(self):
        def ones(*shape, kind=np.float32):
            return np.ones(shape, kind)

        conv = {"state": ones(1, 4, 3), "ids": ones(1, kind=np.int32), "x": ones(1, 2, 4), "weight": ones(4, 4)}
        self.assertIn("ids[0] is 1", self.check(*self.file("ssm_conv_silu", conv), exit_code=2).stderr)
        indexer = {"q": ones(1, 1, 2, 8), "keys": ones(1, 3, 8), "weights": ones(1, 1, 2)}
        indexer |= {"mask": ones(1, 1, 2, kind=np.float16), "cells": np.array([0, 3], np.int32)}
        self.assertIn("cells[1] is 3", self.check(*self.file("lightning_indexer", indexer), exit_code=2).stderr)


class Token(CommandTest):
    MODEL = """
        model = "tiny"
        note = "Left out: everything else."
        layers = [["ssm_conv_silu", "moe_route"], ["moe_route"]]
        [[use]]
        ops = ["ssm_conv_silu"]
        params = { n_channels = 64 }
        calls = 2
        [[use]]
        ops = ["moe_route"]
        params = { n_expert = 16, k = 2 }
        calls = 4
    """

    def run_model(self, text, backend="cpu", exit_code=0):
        (self.folder / "tiny.toml").write_text(text)
        flags = "--chain tiny.toml --model tiny --set n_tokens=1 --mode graph --benchmark_repetitions 3 --json out.json"
        return self.fusebench("run", "--backend", backend, *flags.split(), exit_code=exit_code)

    @unittest.skipUnless(usable_devices("vulkan"), "needs a Vulkan device")
    def test_it_shows_each_ops_share_and_what_is_left_out(self):
        self.assertIn("Left out: everything else.", self.run_model(self.MODEL, "vulkan").stdout)
        view = json.loads((self.folder / "out.json").read_text())["model_view"]
        self.assertEqual([row["launches"] for row in view], [34, 12, 6])
        shares = view[-1]["ops"]
        launches = {share["op"]: (share["upstream_launches"], share["launches"]) for share in shares}
        self.assertEqual(launches, {"ssm_conv_silu": (8, 2), "moe_route": (4, 4)})
        self.assertAlmostEqual(sum(share["time_share"] for share in shares), 1)

    def test_the_layers_must_name_every_use_and_no_other(self):
        for old, new, words in [
            ('["moe_route"]]', '["moe_rout"]]', "did you mean"),
            ('"ssm_conv_silu", ', "", "lacks"),
        ]:
            self.assertIn(words, self.run_model(self.MODEL.replace(old, new), exit_code=2).stderr)


if __name__ == "__main__":
    unittest.main()
