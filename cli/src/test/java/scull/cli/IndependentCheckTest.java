package scull.cli;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;

import com.tngtech.archunit.base.DescribedPredicate;
import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import org.junit.jupiter.api.Test;
import scull.plan.spec.Mode;

/** A checker that shared a pass's reasoning would share its mistakes. */
final class IndependentCheckTest {
  @Test
  void theCheckerSeesNeitherThePassesNorThePlan() {
    noClasses()
        .should()
        .dependOnClassesThat(
            JavaClass.Predicates.resideInAnyPackage(
                    "scull.passes..", "scull.heter..", "scull.plan..", "scull.ir.edit..")
                .and(DescribedPredicate.not(JavaClass.Predicates.equivalentTo(Mode.class))))
        .check(
            new ClassFileImporter()
                .withImportOption(new ImportOption.DoNotIncludeTests())
                .importPackages("scull.verify", "scull.job.check"));
  }
}
