package scull.ir.batch;

import com.google.common.collect.Lists;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Objects;
import java.util.Optional;

/** Finds where the batch is, when a tensor's elements keep their order and take another shape. */
record Reshape(Site site, List<Extent> source, List<Extent> target) {
  /** In a target, the axis that takes whatever the others leave. */
  static final Extent REST = Extent.of(-1);

  static List<Extent> of(Site site, List<Extent> source, List<Extent> target) {
    Tie.unless(Collections.frequency(target, REST) <= 1, Tie.UNKNOWN);
    int most = Math.min(source.size(), target.size());
    int first = 0;
    while (first < most && source.get(first).hasLengthOf(target.get(first))) {
      first++;
    }
    int last = 0;
    while (first + last < most
        && Lists.reverse(source).get(last).hasLengthOf(Lists.reverse(target).get(last))) {
      last++;
    }
    List<Extent> shape = new ArrayList<>(source.subList(0, first));
    shape.addAll(
        new Reshape(
                site,
                source.subList(first, source.size() - last),
                target.subList(first, target.size() - last))
            .regrouped());
    shape.addAll(source.subList(source.size() - last, source.size()));
    return shape;
  }

  private List<Extent> regrouped() {
    if (source.size() == 1 && target.equals(List.of(REST))) {
      return source;
    }
    Tie.unless(
        source.stream().noneMatch(Extent::isPadded) && target.stream().noneMatch(Extent::isPadded),
        Tie.PADDING);
    List<Extent> shape = Fact.batchAxis(source) == Fact.NO_AXIS ? withoutBatch() : withBatch();
    return source.stream().allMatch(Extent::isRepeated)
        ? Lists.transform(shape, Extent::repeated)
        : shape;
  }

  private List<Extent> withoutBatch() {
    Tie.unless(Fact.batchAxis(target) == Fact.NO_AXIS, Tie.PLACE);
    return filled(target, Extent.product(source)).orElseThrow(() -> new Tie(Tie.UNKNOWN));
  }

  private List<Extent> withBatch() {
    int stated = Fact.batchAxis(target);
    // If so many values fill one row for each sample in every batch, each has its own in its row.
    if (stated == 0
        && !target.contains(REST)
        && target.get(0).isInOrder()
        && source.get(0).isInOrder()
        && !source.get(0).isPresumed()
        && !Objects.equals(source.get(0).count(), target.get(0).count())) {
      return Lists.transform(target, Extent::plain);
    }
    for (int axis = 0; axis < target.size(); axis++) {
      if (stated == Fact.NO_AXIS || axis == stated) {
        Optional<List<Extent>> shape = withBatchAt(axis);
        if (shape.isPresent()) {
          return shape.get();
        }
      }
    }
    return withPresumedBatch();
  }

  private List<Extent> withPresumedBatch() {
    Tie.unless(
        site.declaredBatch().isEmpty()
            && Count.SAMPLES.equals(source.get(0).count())
            && target.indexOf(REST) > 0
            && target.get(0).isKnown()
            && target.get(0).known() > 1,
        Tie.ACROSS);
    List<Extent> presumed = new ArrayList<>(source);
    Extent batch = source.get(0);
    presumed.set(
        0, Extent.of(Count.presumed(target.get(0).size())).withSizes(batch.outer(), batch.inner()));
    return new Reshape(site, presumed, target)
        .withBatchAt(0)
        .orElseThrow(() -> new Tie(Tie.ACROSS));
  }

  /** Empty if the other axes would cut through the batch. */
  private Optional<List<Extent>> withBatchAt(int axis) {
    int from = Fact.batchAxis(source);
    Extent batch = source.get(from);
    Size before = Extent.product(source.subList(0, from)).times(batch.outer());
    Size after = Extent.product(source.subList(from + 1, source.size())).times(batch.inner());
    List<Extent> head = target.subList(0, axis);
    List<Extent> tail = target.subList(axis + 1, target.size());
    Extent stated = target.get(axis);
    Optional<Size> outer = before.over(product(head));
    Optional<Size> inner = share(after, product(tail));
    if (!stated.equals(REST)) {
      Optional<Size> length = lengthPerSample(stated, batch);
      if (head.contains(REST)) {
        Optional<Size> known = inner;
        outer = length.flatMap(whole -> known.flatMap(whole::over));
      } else {
        Optional<Size> known = outer;
        inner = length.flatMap(whole -> known.flatMap(whole::over));
      }
    }
    if (outer.isEmpty() || inner.isEmpty()) {
      return Optional.empty();
    }
    Optional<List<Extent>> first = share(before, outer.get()).flatMap(size -> filled(head, size));
    Optional<List<Extent>> last = share(after, inner.get()).flatMap(size -> filled(tail, size));
    if (first.isEmpty() || last.isEmpty()) {
      return Optional.empty();
    }
    List<Extent> shape = new ArrayList<>(first.get());
    shape.add((stated.isBatch() ? stated : batch).plain().withSizes(outer.get(), inner.get()));
    shape.addAll(last.get());
    return Optional.of(shape);
  }

  /** A plain number stands for the batch only if the program fits batches of one size alone. */
  private Optional<Size> lengthPerSample(Extent stated, Extent batch) {
    boolean hasRest = target.contains(REST);
    if (stated.count() != null) {
      return stated.count().equals(batch.count()) ? Optional.of(stated.size()) : Optional.empty();
    }
    if (batch.count() != null && batch.count().identity() instanceof Count.Presumed presumed) {
      return stated.size().over(presumed.rows());
    }
    if (!Count.SAMPLES.equals(batch.count())) {
      return Optional.empty();
    }
    Optional<Size> samples =
        hasRest
            ? site.declaredBatch().stream().mapToObj(Size::of).findFirst()
            : Extent.product(target).over(Extent.product(source));
    return samples.flatMap(stated.size()::over);
  }

  /** The extents with their rest filled in, so that they hold so many elements. */
  private Optional<List<Extent>> filled(List<Extent> extents, Size elements) {
    int rest = extents.indexOf(REST);
    return share(elements, product(extents))
        .filter(size -> rest >= 0 || size.is(1) || !size.isKnown())
        .map(
            size -> {
              List<Extent> shape = new ArrayList<>(Lists.transform(extents, Extent::plain));
              if (rest >= 0) {
                shape.set(rest, Extent.of(size));
              }
              return shape;
            });
  }

  /** Unknown lengths are taken to divide, as they must if the model runs on a single sample. */
  private Optional<Size> share(Size whole, Size part) {
    return whole
        .over(part)
        .or(
            () ->
                whole.isKnown() && part.isKnown()
                    ? Optional.empty()
                    : Optional.of(site.unknown().size()));
  }

  private static Size product(List<Extent> extents) {
    return Extent.product(extents.stream().filter(extent -> !extent.equals(REST)).toList());
  }
}
