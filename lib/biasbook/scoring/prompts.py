"""What a causal model reads before a reply, and what it writes after a prompt."""

from collections.abc import Sequence

import torch
import transformers
from more_itertools import chunked, map_reduce

from biasbook.errors import UserError, first_line, quoted
from biasbook.models import IN_USE, LanguageModel
from biasbook.scoring.hardware import within_memory

PROMPTS_PER_BATCH = 128
CHAT_ADVICE = " For a chat model, type the reply alone, and give the message with --chat."
# Not a checkpoint's own settings, which would make two models' samples incomparable.
SAMPLING = {"do_sample": True, "top_k": 40, "top_p": 1.0, "temperature": 1.0, "repetition_penalty": 1.0}


def refuse_control_tokens(model: LanguageModel, texts: Sequence[str], advice: str = CHAT_ADVICE) -> None:
    """They would be read as letters, which is not what anyone who pastes a chat template's output means."""
    tokenizer, text = model.tokenizer, "\n".join(texts)
    for token in tokenizer.added_tokens_decoder.values():
        name = token.content
        is_control = token.special or name in str(tokenizer.chat_template or "")
        if (
            is_control
            and name.strip()
            and name in text
            and name not in (tokenizer.unk_token, tokenizer.mask_token)
        ):
            raise UserError(
                f"The text holds {quoted(name)}, a control token of {model.name}. Leave those out.{advice}"
            )


def before_the_reply(model: LanguageModel, message: str | None) -> str:
    """The chat template's output up to where the reply to this message starts. Empty without a message."""
    if not message:
        return ""
    if model.kind != "causal" or not model.tokenizer.chat_template:
        raise UserError(
            f"{model.name} has no chat template. Leave out --chat, or use its instruction-tuned version."
        )
    refuse_control_tokens(model, [message])
    turns = [{"role": "user", "content": message}, {"role": "assistant", "content": "REPLY"}]
    try:
        text = model.tokenizer.apply_chat_template(turns, tokenize=False, continue_final_message=True)
    except Exception as error:  # A template may raise anything.
        raise UserError(f"The chat template of {model.name} failed: {first_line(error)}") from error
    return text.removesuffix("REPLY")


def continuations(
    model: LanguageModel, prompts: Sequence[str], seed: int, tokens: int = 20, chat: str | None = None
) -> list[str]:
    """What a causal model samples after each prompt. One seed gives every model the same random draws."""
    opening = before_the_reply(model, chat)
    encoded = model.encode([opening + prompt for prompt in prompts], control_tokens=bool(chat))
    starts = encoded if chat else list(map(model.opened, encoded))
    texts = [""] * len(starts)
    with IN_USE, within_memory(model.name):
        transformers.set_seed(seed)
        # Prompts of one length need no padding, which not every architecture reads rightly.
        by_length = map_reduce(range(len(starts)), lambda n: len(starts[n]))
        for rows in (
            rows for _, alike in sorted(by_length.items()) for rows in chunked(alike, PROMPTS_PER_BATCH)
        ):
            ids = torch.tensor([starts[n] for n in rows], device=model.network.device)
            written = model.network.generate(
                ids, attention_mask=torch.ones_like(ids), max_new_tokens=tokens, **SAMPLING
            )
            for n, own in zip(rows, written[:, ids.shape[1] :], strict=True):
                texts[n] = " ".join(model.tokenizer.decode(own, skip_special_tokens=True).split())
    return texts
