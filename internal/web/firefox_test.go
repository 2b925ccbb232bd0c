package web_test

import (
	"testing"

	"github.com/dibs/dibs/internal/browsertest"
)

func TestInFirefox(t *testing.T) {
	browsertest.InFirefox(t,
		TestFieldVerdicts, TestFieldLoadsEveryWay, TestFieldDebounces, TestFieldIgnoresLateReply, TestFieldSuggestions,
		TestFieldStopsTheFormOnlyWhenItKnows, TestFieldBelongsToTheSite, TestOnlyAllowedOriginsCanCheck,
		TestFieldRetriesWithBackoff, TestFieldAsksInItsSpaceAndScope, TestFieldIsAsExactAsTheService,
		TestHomeShowsTheWayAndTheShare, TestDemoClaimsAndRacesByKeyboard, TestDemoClaimsOnce,
		TestLessonStepsThroughTheKnownAnswers, TestLessonByKeyboard, TestUsernameFlow, TestLessonAgreesWithItselfAfterBack,
		TestPlayground, TestPlaygroundRemovesWithCounters, TestCalculator, TestCalculatorReadsTheNumberMeant,
		TestCalculatorShowsNothingStale, TestSteppersFitASmallPhone, TestLargeTextFitsAPhone,
	)
}
