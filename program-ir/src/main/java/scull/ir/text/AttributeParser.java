package scull.ir.text;

import com.google.common.collect.ImmutableList;
import java.util.List;
import java.util.Optional;
import scull.ir.Attribute;
import scull.ir.Residue;
import scull.ir.Value;

/** Reads attributes with their values, and the residue that may follow any node. */
final class AttributeParser {
  private static final String ATTRIBUTE_HELP = "write attributes as {axis: 1, mode: \"sum\"}";
  private static final String VALUE_HELP =
      "write 1, 1L, 0.5, 0.5d, true, \"text\" in quotes, block 1, var x, scalar 1,"
          + " or a list of one of these, as in [1, 2]";
  private static final String EMPTY_LIST_HELP =
      "write int32[], int64[], float32[], float64[], bool[], string[], block[], var[] or scalar[]";

  private AttributeParser() {}

  static ImmutableList<Attribute> attributes(Cursor in) {
    return in.at('{') ? in.list('{', '}', ATTRIBUTE_HELP, () -> attribute(in)) : ImmutableList.of();
  }

  static Residue residue(Cursor in) {
    if (!in.accept("residue")) {
      return Residue.NONE;
    }
    int start = in.mark();
    Residue residue = new Residue(in.string());
    try {
      return residue.bytes().length == 0 ? Residue.NONE : residue;
    } catch (IllegalArgumentException notBase64) {
      throw in.expectedAt(
          start, "bytes in base64", "restore the residue as it was printed, or remove it");
    }
  }

  private static Attribute attribute(Cursor in) {
    String name = in.name("an attribute name", ATTRIBUTE_HELP);
    in.expect(':', ATTRIBUTE_HELP);
    return new Attribute(name, in.at('[') ? list(in) : single(in), residue(in));
  }

  private record Item(int start, Value value) {}

  private static Value list(Cursor in) {
    int start = in.mark();
    List<Item> items = in.list('[', ']', VALUE_HELP, () -> new Item(in.mark(), single(in)));
    if (items.isEmpty()) {
      throw in.expectedAt(start, "the kind of the empty list", EMPTY_LIST_HELP);
    }
    Item first = items.get(0);
    ListKind<?, ?, ?> kind =
        ListKind.ofItem(first.value())
            .orElseThrow(() -> in.expectedAt(first.start(), "a list item", VALUE_HELP));
    for (Item item : items) {
      if (!kind.itemType().isInstance(item.value())) {
        throw in.expectedAt(
            item.start(),
            "another " + kind.label() + " item",
            "give all items one kind, as in [1L, 2L] or [1.0, 0.5]");
      }
    }
    return kind.join(items.stream().map(Item::value).toList());
  }

  private static Value single(Cursor in) {
    if (in.at('"')) {
      return Value.of(in.string());
    }
    int start = in.mark();
    String word = in.peekWord();
    if (Numbers.isWhole(word)) {
      return word.endsWith("L")
          ? Value.of(Numbers.int64(in, "a whole number", "write a smaller one"))
          : Value.of(Numbers.int32(in, "a whole number", "add the suffix L for 64 bits"));
    }
    if (Numbers.isReal(word)) {
      return Numbers.real(in, /* wide= */ false);
    }
    in.accept(word);
    Optional<ListKind<?, ?, ?>> emptyList = in.at('[') ? ListKind.labelled(word) : Optional.empty();
    if (emptyList.isPresent()) {
      in.accept('[');
      in.expect(']', "name the kind of an empty list only, and write others as in [1L, 2L]");
      return emptyList.get().join(List.of());
    }
    return switch (word) {
      case "true", "false" -> Value.of(word.equals("true"));
      case "block" -> new Value.BlockRef(Numbers.int32(in, "a block number", VALUE_HELP));
      case "var" -> new Value.VarRef(in.name("a variable name", VALUE_HELP));
      case "scalar" -> scalar(in);
      case "unrecognized" -> new Value.Unrecognized();
      default -> throw in.expectedAt(start, "a value", VALUE_HELP);
    };
  }

  private static Value scalar(Cursor in) {
    String help = "write scalar true, scalar 1, scalar 0.5 or scalar complex(1.0, 2.0)";
    String word = in.peekWord();
    if (in.accept("true") || in.accept("false")) {
      return new Value.Scalar.OfBool(word.equals("true"));
    }
    if (in.accept("complex")) {
      in.expect('(', help);
      double real = Numbers.float64(in);
      in.expect(',', help);
      double imaginary = Numbers.float64(in);
      in.expect(')', help);
      return new Value.Scalar.OfComplex(real, imaginary);
    }
    return Numbers.isReal(word) && !Numbers.isWhole(word)
        ? new Value.Scalar.OfDouble(Numbers.float64(in))
        : new Value.Scalar.OfLong(Numbers.int64(in, "a scalar", help));
  }
}
