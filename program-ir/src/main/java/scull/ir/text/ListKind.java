package scull.ir.text;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import scull.ir.Value;

/**
 * Pairs a kind of list with the kind of its items, for the printer and the parser alike.
 *
 * @param label names the kind where no item shows it, as in {@code int64[]}
 */
record ListKind<L extends Value, I extends Value, E>(
    String label,
    Class<L> listType,
    Function<ImmutableList<E>, L> newList,
    Function<L, ImmutableList<E>> elements,
    Class<I> itemType,
    Function<E, I> newItem,
    Function<I, E> element) {
  static final ImmutableList<ListKind<?, ?, ?>> ALL =
      ImmutableList.of(
          new ListKind<>(
              "int32",
              Value.Int32s.class,
              Value.Int32s::new,
              Value.Int32s::values,
              Value.Int32.class,
              Value.Int32::new,
              Value.Int32::value),
          new ListKind<>(
              "int64",
              Value.Int64s.class,
              Value.Int64s::new,
              Value.Int64s::values,
              Value.Int64.class,
              Value.Int64::new,
              Value.Int64::value),
          new ListKind<>(
              "float32",
              Value.Float32s.class,
              Value.Float32s::new,
              Value.Float32s::values,
              Value.Float32.class,
              Value.Float32::new,
              Value.Float32::value),
          new ListKind<>(
              "float64",
              Value.Float64s.class,
              Value.Float64s::new,
              Value.Float64s::values,
              Value.Float64.class,
              Value.Float64::new,
              Value.Float64::value),
          new ListKind<>(
              "bool",
              Value.Bools.class,
              Value.Bools::new,
              Value.Bools::values,
              Value.Bool.class,
              Value.Bool::new,
              Value.Bool::value),
          new ListKind<>(
              "string",
              Value.Texts.class,
              Value.Texts::new,
              Value.Texts::values,
              Value.Text.class,
              Value.Text::new,
              Value.Text::value),
          new ListKind<>(
              "block",
              Value.BlockRefs.class,
              Value.BlockRefs::new,
              Value.BlockRefs::indices,
              Value.BlockRef.class,
              Value.BlockRef::new,
              Value.BlockRef::index),
          new ListKind<>(
              "var",
              Value.VarRefs.class,
              Value.VarRefs::new,
              Value.VarRefs::names,
              Value.VarRef.class,
              Value.VarRef::new,
              Value.VarRef::name),
          new ListKind<>(
              "scalar",
              Value.Scalars.class,
              Value.Scalars::new,
              Value.Scalars::values,
              Value.Scalar.class,
              scalar -> scalar,
              scalar -> scalar));

  static Optional<ListKind<?, ?, ?>> labelled(String label) {
    return ALL.stream().filter(kind -> kind.label.equals(label)).findFirst();
  }

  static Optional<ListKind<?, ?, ?>> ofItem(Value item) {
    return ALL.stream().filter(kind -> kind.itemType.isInstance(item)).findFirst();
  }

  static Optional<ListKind<?, ?, ?>> ofList(Value list) {
    return ALL.stream().filter(kind -> kind.listType.isInstance(list)).findFirst();
  }

  Value join(List<Value> items) {
    return newList.apply(
        items.stream().map(itemType::cast).map(element).collect(toImmutableList()));
  }

  ImmutableList<Value> split(Value list) {
    return elements.apply(listType.cast(list)).stream().map(newItem).collect(toImmutableList());
  }
}
