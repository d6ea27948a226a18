"""Converts a SmolLM2 checkpoint (a folder) to an 8-bit GGUF file, with no need for torch."""

import json
import sys
from pathlib import Path

import gguf
import numpy as np

source, target = Path(sys.argv[1]), sys.argv[2]
config, tokenizer, chat = (
    json.loads((source / f"{name}.json").read_bytes()) for name in ("config", "tokenizer", "tokenizer_config")
)
heads, kv_heads = config["num_attention_heads"], config["num_key_value_heads"]

out = gguf.GGUFWriter(target, "llama")
out.add_context_length(config["max_position_embeddings"])
out.add_embedding_length(config["hidden_size"])
out.add_feed_forward_length(config["intermediate_size"])
out.add_block_count(config["num_hidden_layers"])
out.add_head_count(heads)
out.add_head_count_kv(kv_heads)
out.add_layer_norm_rms_eps(config["rms_norm_eps"])
out.add_rope_freq_base(config["rope_theta"])

vocabulary = tokenizer["model"]["vocab"]
tokens = sorted(vocabulary, key=vocabulary.get)
special = {token["content"] for token in tokenizer["added_tokens"]}
out.add_tokenizer_model("gpt2")
out.add_tokenizer_pre("smollm")
out.add_token_list(tokens)
out.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
out.add_token_merges(tokenizer["model"]["merges"])
out.add_bos_token_id(config["bos_token_id"])
out.add_eos_token_id(config["eos_token_id"])
out.add_add_bos_token(False)
out.add_chat_template(chat["chat_template"])

raw = (source / "model.safetensors").read_bytes()
data_start = 8 + int.from_bytes(raw[:8], "little")
tensors = json.loads(raw[8:data_start])
tensors.pop("__metadata__", None)
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for name, tensor in tensors.items():
    start, end = (data_start + offset for offset in tensor["data_offsets"])
    # A bfloat16 is the top half of a float32.
    weights = (np.frombuffer(raw[start:end], "<u2").astype("<u4") << 16).view("<f4").reshape(tensor["shape"])
    if count := {"q_proj": heads, "k_proj": kv_heads}.get(name.split(".")[-2]):
        # llama.cpp rotates adjacent rows of a head, where the checkpoint pairs its two halves.
        weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
    kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
    out.add_tensor(names.get_name(name, try_suffixes=(".weight",)), gguf.quantize(weights, kind), raw_dtype=kind)

out.write_header_to_file()
out.write_kv_data_to_file()
out.write_tensors_to_file()
out.close()
