"""Taggers as ONNX graphs, which need neither Python nor this package.

The exported graph is the tagger's own, with named inputs before it. After it come the folds'
alignment, the decorrelation and a check.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from numpy.typing import ArrayLike

from weakjets.aliases import PathLike
from weakjets.encoding.encoders import ImageEncoder, InputEncoder, ParticleEncoder, PixelEncoder
from weakjets.evaluation.quantile_map import QuantileMap
from weakjets.io.atomic import write_atomically
from weakjets.jets.constituents import GHOST_PT_FRACTION
from weakjets.jets.images import PIXEL_COUNT, PIXEL_WIDTH, SIDE
from weakjets.mixtures.splitting import FOLD_MODULUS, FOLD_MULTIPLIER
from weakjets.models.onnx_session import INPUT_NAME, OUTPUT_NAME
from weakjets.tagger.serialization import TaggerState

# These texts are in ONNX's own syntax. Each defines the network's input, and `is_valid` per jet.
_CONSTANTS = """
    zero = Constant<value_float = 0.0>()
    axis_1 = Constant<value_ints = [1]>()
    axis_2 = Constant<value_ints = [2]>()
"""
_TABLE_NODES = f"""
    {INPUT_NAME} = Identity(features)
    zeros = Mul(features, zero)
    zero_or_nan = ReduceSum<keepdims = 0>(zeros, axis_1)
    is_valid = Equal(zero_or_nan, zero)
"""
_FLAT_IMAGE_NODES = f"""
    flat_shape = Constant<value_ints = [-1, {PIXEL_COUNT}]>()
    flat = Reshape(image, flat_shape)
    total = ReduceSum<keepdims = 0>(flat, axis_1)
    is_valid = Greater(total, zero)
"""
_PIXEL_NODES = f"""
    is_filled = Greater(flat, zero)
    filled = Cast<to = {onnx.TensorProto.INT64}>(is_filled)
    counts = ReduceSum<keepdims = 0>(filled, axis_1)
    counts_and_one = Concat<axis = 0>(counts, axis_1)
    max_count = ReduceMax(counts_and_one)
    pt, pixel = TopK(flat, max_count)
    side = Constant<value_int = {SIDE}>()
    pixel_width = Constant<value_float = {PIXEL_WIDTH!r}>()
    row_index = Div(pixel, side)
    column_index = Mod(pixel, side)
    row = Cast<to = {onnx.TensorProto.FLOAT}>(row_index)
    column = Cast<to = {onnx.TensorProto.FLOAT}>(column_index)
    phi = Mul(row, pixel_width)
    rapidity = Mul(column, pixel_width)
"""
# One more padded particle gives a batch without any particles a valid shape.
_PARTICLE_NODES = f"""
    pads = Constant<value_ints = [0, 0, 0, 0, 1, 0]>()
    padded = Pad(stacked, pads)
    pt_index = Constant<value_ints = [0]>()
    padded_pt = Gather<axis = 2>(padded, pt_index)
    total = ReduceSum(padded_pt, axis_1)
    ghost_fraction = Constant<value_float = {GHOST_PT_FRACTION:e}>()
    ghost_limit = Mul(total, ghost_fraction)
    is_particle = Greater(padded_pt, ghost_limit)
    {INPUT_NAME} = Where(is_particle, padded, zero)
    axes_1_2 = Constant<value_ints = [1, 2]>()
    jet_pt = Squeeze(total, axes_1_2)
    is_valid = Greater(jet_pt, zero)
"""
_ALIGNMENT_NODES = f"""
    scaled_logit = Mul({OUTPUT_NAME}, fold_scale)
    network_score = Add(scaled_logit, fold_offset)
"""
# This is `QuantileMap.transform`, with the constants of `_list_map_constants`.
_DECORRELATION_NODES = """
    map_values = Unsqueeze(decorrelate, axis_2)
    map_distances = Sub(map_values, map_column_starts)
    map_positions = Div(map_distances, map_column_widths)
    map_ramps = Clip(map_positions, zero, map_one)
    map_means = ReduceMean<axes = [2], keepdims = 0>(map_ramps)
    map_doubled = Add(map_means, map_means)
    map_ranks = Sub(map_doubled, map_one)
    map_rank_rows = Unsqueeze(map_ranks, axis_1)
    map_powers = Pow(map_rank_rows, map_exponents)
    map_products = ReduceProd<axes = [2], keepdims = 0>(map_powers)
    map_splines = Flatten(map_ramps)
    map_projected = MatMul(map_splines, map_projection)
    map_projected_distances = Sub(map_projected, map_projection_starts)
    map_projected_positions = Div(map_projected_distances, map_projection_widths)
    map_projected_ramps = Clip(map_projected_positions, zero, map_one)
    map_basis = Concat<axis = 1>(map_splines, map_projected_ramps, map_products)
    map_unsorted = MatMul(map_basis, map_coefficients)
    map_sorted, map_order = TopK<largest = 0>(map_unsorted, map_level_count)
    map_quantiles = Add(map_sorted, map_gaps)
    map_scores = Unsqueeze(network_score, axis_1)
    map_excess = Sub(map_scores, map_quantiles)
    map_above_start = Gather<axis = 1>(map_excess, map_start_indices)
    map_starts = Gather<axis = 1>(map_quantiles, map_start_indices)
    map_ends = Gather<axis = 1>(map_quantiles, map_end_indices)
    map_widths = Sub(map_ends, map_starts)
    map_ratios = Div(map_above_start, map_widths)
    map_steps = Clip(map_ratios, zero, map_one)
    map_rises = Mul(map_steps, map_logit_steps)
    map_inside = ReduceSum<keepdims = 0>(map_rises, axis_1)
    map_first_excess = ReduceMax<axes = [1], keepdims = 0>(map_excess)
    map_last_excess = ReduceMin<axes = [1], keepdims = 0>(map_excess)
    map_below = Min(map_first_excess, zero)
    map_above = Max(map_last_excess, zero)
    map_outside = Add(map_below, map_above)
    map_tails = Mul(map_outside, map_tail_slope)
    map_zeros = Mul(decorrelate, zero)
    map_zero_or_nan = ReduceSum<keepdims = 0>(map_zeros, axis_1)
    decorrelated_score = Sum(map_first_logit, map_inside, map_tails, map_zero_or_nan)
"""
_SCORE_NODES = """
    nan = Div(zero, zero)
    score = Where(is_valid, {unchecked}, nan)
"""


def _format_stacking(names: tuple[str, ...], output: str, axis: int = 2) -> str:
    lines = [f"{name}_channel = Unsqueeze({name}, axis_{axis})" for name in names]
    channels = ", ".join(f"{name}_channel" for name in names)
    return "\n".join([*lines, f"{output} = Concat<axis = {axis}>({channels})"])


def _format_inputs(encoder: InputEncoder) -> tuple[str, str]:
    """Return the declarations of the documented inputs, and the nodes that convert them."""
    image = f"float[jets, {SIDE}, {SIDE}] image"
    if isinstance(encoder, ParticleEncoder):
        names = encoder.channel_names
        declarations = ", ".join(f"float[jets, particles] {name}" for name in names)
        return declarations, _format_stacking(names, "stacked") + _PARTICLE_NODES
    if isinstance(encoder, PixelEncoder):
        stacking = _format_stacking(("pt", "rapidity", "phi"), INPUT_NAME)
        return image, _FLAT_IMAGE_NODES + _PIXEL_NODES + stacking
    if isinstance(encoder, ImageEncoder):
        return image, f"{_FLAT_IMAGE_NODES} {INPUT_NAME} = Identity(image)"
    return f"float[jets, {encoder.input_shape[0]}] features", _TABLE_NODES


def export_onnx(
    tagger: TaggerState, path: PathLike, metadata: Mapping[str, str], overwrite: bool
) -> None:
    """Write a tagger as an ONNX file whose output, `score`, is NaN for an empty jet.

    Args:
        tagger: The tagger. The manual lists the inputs of each model.
        path: The output file.
        metadata: The file's metadata properties.
        overwrite: Whether an existing file at `path` may be replaced.
    """
    models = [_build_model(tagger, index) for index in range(len(tagger.networks))]
    model = models[0] if tagger.folds is None else _merge_fold_models(models, tagger.folds.column)
    onnx.helper.set_model_props(model, dict(metadata))
    onnx.checker.check_model(model)
    with write_atomically(path, overwrite) as draft:
        draft.write_bytes(model.SerializeToString())


def _build_model(tagger: TaggerState, index: int) -> onnx.ModelProto:
    """Return the model that gives the scores of `Tagger.apply_network`."""
    network, folds = tagger.networks[index], tagger.folds
    declarations, input_nodes = _format_inputs(network.encoder)
    output_nodes, unchecked = _ALIGNMENT_NODES, "network_score"
    constants: dict[str, ArrayLike] = {
        "fold_scale": folds.scales[index] if folds else 1.0,
        "fold_offset": folds.offsets[index] if folds else 0.0,
    }
    if tagger.decorrelation:
        declarations += f", float[jets, {len(tagger.config.decorrelate)}] decorrelate"
        output_nodes, unchecked = output_nodes + _DECORRELATION_NODES, "decorrelated_score"
        constants |= _list_map_constants(tagger.decorrelation.maps[index])
    output_nodes += _SCORE_NODES.format(unchecked=unchecked)

    model = onnx.load_from_string(network.get_graph())
    signature = f"tagger ({declarations}) => (float[jets] score)"
    graph = onnx.parser.parse_graph(f"{signature} {{ {_CONSTANTS} {input_nodes} }}")
    graph.node.extend(model.graph.node)
    graph.node.extend(onnx.parser.parse_graph(f"{signature} {{ {output_nodes} }}").node)
    graph.initializer.extend(model.graph.initializer)
    for name, value in constants.items():
        array = np.asarray(value)
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    model.graph.CopyFrom(graph)
    return model


def _list_map_constants(quantile_map: QuantileMap) -> dict[str, ArrayLike]:
    level_indices = np.arange(len(quantile_map.level_logits))
    return {
        "map_one": 1.0,
        "map_column_starts": quantile_map.column_spline.starts,
        "map_column_widths": quantile_map.column_spline.widths,
        "map_projection": quantile_map.projection,
        "map_projection_starts": quantile_map.projection_spline.starts,
        "map_projection_widths": quantile_map.projection_spline.widths,
        "map_exponents": quantile_map.exponents,
        "map_coefficients": quantile_map.coefficients,
        "map_level_count": [len(level_indices)],
        "map_gaps": quantile_map.min_gap * level_indices,
        "map_start_indices": level_indices[:-1],
        "map_end_indices": level_indices[1:],
        "map_first_logit": quantile_map.level_logits[0],
        "map_logit_steps": np.diff(quantile_map.level_logits),
        "map_tail_slope": quantile_map.tail_slope,
    }


def _merge_fold_models(models: Sequence[onnx.ModelProto], column: str) -> onnx.ModelProto:
    """Return a model with one more input, the event's number, which selects one of `models`."""
    merged = models[0]
    input_names = [value.name for value in merged.graph.input]
    nodes, initializers = [], []
    for fold, model in enumerate(models):
        prefix = f"fold_{fold}_"
        graph = onnx.compose.add_prefix_graph(model.graph, prefix)
        nodes += [onnx.helper.make_node("Identity", [n], [prefix + n]) for n in input_names]
        nodes += graph.node
        initializers += graph.initializer
    scores = tuple(f"fold_{fold}_score" for fold in range(len(models)))
    selection = onnx.parser.parse_graph(f"""
        tagger (uint64[jets] {column}) => (float[jets] score) {{
            modulus = Constant<value = uint64 {{{FOLD_MODULUS}}}>()
            multiplier = Constant<value_int = {FOLD_MULTIPLIER}>()
            signed_modulus = Constant<value_int = {FOLD_MODULUS}>()
            fold_count = Constant<value_int = {len(models)}>()
            axis_1 = Constant<value_ints = [1]>()
            residue = Mod({column}, modulus)
            signed_residue = Cast<to = {onnx.TensorProto.INT64}>(residue)
            product = Mul(signed_residue, multiplier)
            mixed = Mod(product, signed_modulus)
            fold = Mod(mixed, fold_count)
            fold_column = Unsqueeze(fold, axis_1)
            {_format_stacking(scores, "fold_scores", axis=1)}
            selected = GatherElements<axis = 1>(fold_scores, fold_column)
            score = Squeeze(selected, axis_1)
        }}""")
    inputs = [*merged.graph.input, *selection.input]
    merged.graph.CopyFrom(
        onnx.helper.make_graph(
            [*nodes, *selection.node], "tagger", inputs, selection.output, initializers
        )
    )
    return merged
